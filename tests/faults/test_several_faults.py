"""One fault of each kind on local disk, several to a run. `test_every_fault.py` takes them one by one."""

import pytest

from tests.faults import mishaps
from tests.faults.recovery import assert_one_run_recovers

pytestmark = pytest.mark.long


def test_a_backfill_that_is_killed_again_and_again(new_world, chance):
    for stage in ("extract logs", "transform logs", "load"):
        mishaps.kill_in_stage(new_world, stage, chance)
    assert_one_run_recovers(new_world)


def test_a_bad_network_and_a_lost_publish_then_corrupt_files(new_world, chance):
    world = new_world
    mishaps.make_network_unreliable(world, seed=1)
    world.site.faults.lost_replies["publish"] = 1
    assert world.run("--request-timeout", 2).status == 0
    assert world.sandbox.faults.struck.keys() >= {"throttle", "error", "cut", "stall", "expire"}
    assert world.site.faults.lost_replies["publish"] == 0
    for target in ("event part", "event manifests", "model parts", "load state", "Hyper file"):
        mishaps.corrupt(world, target, chance)
    world.deliver_more()
    assert_one_run_recovers(world)


def test_no_room_then_two_runs_at_once(new_world):
    mishaps.limit_file_size(new_world, kb=16)
    mishaps.two_at_once(new_world)
    assert_one_run_recovers(new_world)
