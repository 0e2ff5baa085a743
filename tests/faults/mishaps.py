"""The faults. Each shows that it struck, so that no test passes for having missed."""

import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.faults import hyper_victim
from tests.faults.recovery import BUNDLE, EVENTS
from tests.faults.world import PLATFORM_DATA

STAGES = {
    "extract logs": (r"/extract/.*eventType", 12),
    "extract snapshots": (r"/extract/.*entityType", 16),
    "transform logs": (r"/transform/activity_log/", 4),
    "transform snapshots": (r"/transform/snapshots/", 8),
    "history": (r"/transform/history/", 4),
    "model": (r"/models/", 6),
    "load": (r"/loader/", 2),
    "publish": (r"/state/publish/", 2),
}
"""What each stage stores, and how many such files it stores at the least."""

HYPERD_VICTIMS = {"the first hyperd": 0, "every hyperd": 1, "its client": -signal.SIGKILL}
"""With the status in which the run then ends."""

HYPERD_STEPS = {"as it starts": range(1), "as it writes": range(1, 11)}
"""One more hour changes over 10 tables, and each takes a command at the least."""

# The disk exists only for this command, and what the run left on it is carried out afterwards.
_ON_A_SMALL_DISK = """
disk=$1; room=$2; shift 2
cp -a "$disk" "$disk.outside" && mount -t tmpfs none "$disk" && cp -a "$disk.outside/." "$disk" || exit 99
mount -o remount,size=$(( $(du -sk "$disk" | cut -f1) + room ))k "$disk" && cd "$disk/project" || exit 99
"$@"; status=$?
rm -r "$disk.outside" && cp -a "$disk" "$disk.outside" || exit 99
exit $status
"""


def kill_in_stage(world, stage, chance):
    pattern, writes = STAGES[stage]
    moment = [chance.randint(1, writes), chance.choice([0, chance.uniform(0, 0.02)])]
    victim = [sys.executable, Path(__file__).with_name("victim.py"), pattern, *moment]
    assert world.run(launcher=victim).status == -signal.SIGKILL


def kill_while_hyperd_works(world, chance, victim, steps):
    """The first hyperd only gives the load a head start, so the run does without it."""
    moment = [chance.choice(steps), chance.uniform(0, 0.02)]
    result = world.run(launcher=[sys.executable, hyper_victim.__file__, victim, *moment])
    assert result.status == HYPERD_VICTIMS[victim]
    kills = result.output.count(hyper_victim.STRUCK)
    assert kills > 1 if victim == "every hyperd" else kills == 1


def fill_the_disk(world, room_kb):
    """A real disk of a fixed size, in a private mount namespace, which needs no privileges."""
    private = ["unshare", "--map-root-user", "--mount"]
    probe = ["sh", "-c", '"$@"', "-", *private, "mount", "-t", "tmpfs", "none", world.disk]
    if subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("This system does not allow private mounts.")
    result = world.run(
        launcher=[*private, "sh", "-c", _ON_A_SMALL_DISK, "-", world.disk, room_kb, *PLATFORM_DATA]
    )
    world.disk.rename(world.disk.with_name(f"disk.before-{time.time_ns()}"))
    world.disk.with_name("disk.outside").rename(world.disk)
    assert result.status == 1
    assert "disk is full" in result.output


def limit_file_size(world, kb):
    """What a quota does, on any POSIX system."""
    # Python would keep bytecode that the limit has cut short.
    limited = f'ulimit -f {2 * kb} && PYTHONDONTWRITEBYTECODE=1 exec "$@"'
    result = world.run(launcher=["sh", "-c", limited, "-", *PLATFORM_DATA])
    assert result.status == 1


def make_network_unreliable(world, seed):
    faults = world.sandbox.faults
    faults.seed, faults.stall_seconds = seed, 30
    faults.struck.clear()
    faults.rates = dict.fromkeys(("throttle", "error", "cut", "drop"), 0.02)
    for fault in ("throttle", "error", "cut", "stall", "expire"):
        faults.inject(fault, "download", after=1)
    faults.inject("expire", "list", after=1)
    faults.inject("cut", "sign")


def two_at_once(world):
    """Each may fail, as the other's sign-in to the site ends its session. Neither may do harm."""
    runs = [world.start(), world.start()]
    assert {run.finish().status for run in runs} <= {0, 1, 2}


def _of_first_hour(world):
    return world.store.dataset(EVENTS).read().parts()[0].key


def _named(folder, ending=""):
    return lambda world: [key for key in world.stored(folder) if key.endswith(ending)]


TARGETS = {
    "event part": lambda world: [_of_first_hour(world)],
    "snapshot parts": _named("transform/snapshots/group_users/_parts"),
    "history parts": _named("transform/history", ".part"),
    "model parts": _named("models", ".part"),
    "event manifests": _named(f"{EVENTS}/_manifests"),
    "every index": _named("", "/_index.json"),
    "load state": _named("loader", "_load_state.json"),
    "other state": _named("state", ".json"),
    "Hyper file": lambda world: [BUNDLE],
}


def corrupt(world, target, chance):
    """Cut each file short, empty it, or overwrite its middle."""
    keys = TARGETS[target](world)
    assert keys
    for key in keys:
        content = world.store.backend.read(key)
        third = len(content) // 3
        overwritten = content[:third] + chance.randbytes(third) + content[2 * third :]
        world.store.backend.write(key, chance.choice([content[:third], b"", overwritten]))
