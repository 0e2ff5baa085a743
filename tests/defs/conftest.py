import time

import dagster as dg
import pytest

from platform_data_assets.sandbox.server import Sandbox
from platform_data_assets.sandbox.tenant import Tenant
from tests.defs.helpers import Deployment, small_project


@pytest.fixture
def sandbox():
    # The tests count hours back from now, so none may straddle the turn of an hour.
    if (left := 3600 - time.time() % 3600) < 20:
        time.sleep(left + 1)
    with Sandbox(Tenant(hours=3, events_per_hour=4, users=4, workbooks=2, snapshot_hours=1)) as running:
        yield running


@pytest.fixture
def instance():
    with dg.DagsterInstance.ephemeral() as opened:
        yield opened


@pytest.fixture
def deploy(tmp_path, sandbox, instance):
    """Each call loads the code location anew, on the same store and instance."""

    def load(mappings=None, **settings):
        # A short lookback, because every hour of it costs events.
        settings = {"lookback_days": 0.1} | settings
        return Deployment(small_project(tmp_path, sandbox, mappings, **settings), instance)

    return load
