import os
from random import Random

import pytest

from tests.faults.world import World
from tests.services.conftest import minio_config, minio_endpoint  # noqa: F401

SEED = os.environ.get("FAULT_SEED", "0")

collect_ignore_glob = [] if os.name == "posix" else ["test_*.py"]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """The backends take turns at the faults, to halve the time, unless -k or FAULT_SUITE=full is given."""
    if os.environ.get("FAULT_SUITE") == "full" or config.getoption("keyword"):
        return
    first, left_out = Random(SEED).randrange(2), []
    for offset, backend in enumerate(("local", "s3")):
        cases = [item for item in items if _backend_of(item) == backend]
        left_out += cases[(first + offset) % 2 :: 2]
    config.hook.pytest_deselected(items=left_out)
    items[:] = [item for item in items if item not in left_out]


def _backend_of(item):
    return item.callspec.params.get("worlds") if hasattr(item, "callspec") else None


@pytest.fixture
def chance(request):
    """Set FAULT_SEED to try other moments and other damage."""
    return Random(f"{SEED} {request.node.name}")


@pytest.fixture
def new_world(tmp_path):
    with World(tmp_path) as world:
        yield world
