import os
from random import Random

import pytest

from tests.faults.world import World
from tests.services.conftest import minio_config, minio_endpoint  # noqa: F401

SEED = os.environ.get("FAULT_SEED", "0")

collect_ignore_glob = [] if os.name == "posix" else ["test_*.py"]


@pytest.fixture
def chance(request):
    """Set FAULT_SEED to try other moments and other damage."""
    return Random(f"{SEED} {request.node.name}")


@pytest.fixture
def new_world(tmp_path):
    with World(tmp_path) as world:
        yield world
