import pytest

from platform_data_assets.sandbox.server import Sandbox
from platform_data_assets.sandbox.tenant import Tenant
from tests.cli.helpers import built_demo


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def sandbox():
    with Sandbox(
        Tenant(hours=2, events_per_hour=6, users=4, workbooks=2, snapshot_hours=1, snapshot_parts=1)
    ) as served:
        yield served


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    return built_demo(tmp_path_factory)
