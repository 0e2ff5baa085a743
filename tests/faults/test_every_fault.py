"""Each fault by itself, on local disk and on S3, striking a store that has a history.

On a few of the shipped mappings. `test_several_faults.py` strikes all of them.
"""

from contextlib import ExitStack

import pytest

from tests.faults import mishaps
from tests.faults.recovery import assert_one_run_recovers
from tests.faults.world import World

pytestmark = pytest.mark.services


@pytest.fixture(scope="module", params=["local", "s3"])
def worlds(request):
    with ExitStack() as stack:
        yield request.param, stack, []


@pytest.fixture
def settled_world(worlds, request, tmp_path_factory):
    """The store of the test before, unless that test failed: a new one would double the time."""
    backend, stack, made = worlds
    if not (made and made[-1].is_sound):
        config = request.getfixturevalue("minio_config") if backend == "s3" else None
        folder = tmp_path_factory.mktemp("world")
        made.append(stack.enter_context(World(folder, config, shipped_mappings=False)))
        assert made[-1].run().status == 0
    return made[-1]


@pytest.fixture
def world(settled_world):
    settled_world.deliver_more()
    return settled_world


@pytest.mark.parametrize("stage", mishaps.STAGES)
def test_the_run_is_killed(world, stage, chance):
    mishaps.kill_in_stage(world, stage, chance)
    assert_one_run_recovers(world)


@pytest.mark.parametrize("victim", mishaps.HYPERD_VICTIMS)
@pytest.mark.parametrize("moment", mishaps.HYPERD_STEPS)
def test_a_kill_while_hyperd_works(world, victim, moment, chance):
    mishaps.kill_while_hyperd_works(world, chance, victim, mishaps.HYPERD_STEPS[moment])
    assert_one_run_recovers(world)


@pytest.mark.parametrize("room_kb", [(8, 100), (1000, 2000)], ids=["at once", "later"])
def test_the_disk_fills(world, room_kb, chance):
    mishaps.fill_the_disk(world, chance.randint(*room_kb))
    assert_one_run_recovers(world)


def test_the_network_fails_now_and_then_and_one_file_for_good(world, chance):
    mishaps.make_network_unreliable(world, chance.getrandbits(32))
    refused = world.tenant.files()[-1].path
    world.sandbox.faults.forbidden_files.add(refused)
    result = world.run("--request-timeout", 2)
    assert result.status == 2 and refused in result.output
    assert world.sandbox.faults.struck.keys() >= {"throttle", "error", "cut", "stall", "expire"}
    assert_one_run_recovers(world)


@pytest.mark.parametrize("target", mishaps.TARGETS)
def test_files_are_corrupt(world, target, chance):
    mishaps.corrupt(world, target, chance)
    assert_one_run_recovers(world)


def test_two_runs_at_once(world):
    mishaps.two_at_once(world)
    assert_one_run_recovers(world)


def test_the_reply_to_a_publish_is_lost(world):
    lost = world.site.faults.lost_replies
    lost.update(update=100, publish=100)
    assert world.run().status in (0, 1)
    assert lost.total() < 200
    assert_one_run_recovers(world)


def test_files_are_corrupt_and_nothing_new_has_come(settled_world, chance):
    for target in ("event part", "Hyper file"):
        mishaps.corrupt(settled_world, target, chance)
    assert_one_run_recovers(settled_world)
