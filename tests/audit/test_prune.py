import gzip
import shutil

from platform_data_assets.audit.prune import prune
from platform_data_assets.audit.reconcile import reconcile
from tests.audit.conftest import OLD
from tests.cli.helpers import cli
from tests.extract.helpers import between

AROUND_OLD = between(OLD + 1, OLD - 1)


def gone(world):
    return {name for name in world.files if not world.raw(name).exists()}


def beside(world, name, content):
    world.files = world.files | {
        "extra": world.sandbox.tenant.deliver(f"{world.files[name].path}.3", content)
    }
    world.extract(AROUND_OLD)


def test_old_files_go_their_rows_stay_and_they_are_not_fetched_again(world):
    result = world.cli("prune", "--older-than-days", "5")
    assert (result.exit_code, gone(world)) == (0, {"expired", "old", "broken", "users 1", "groups 1"})
    assert "Removed 5 raw files" in result.stdout
    project = world.project()
    assert not any(reconcile(world.store, project, project.loaders[0]).values())
    world.extract(AROUND_OLD)
    assert not world.sandbox.downloads
    beside(world, "old", world.files["old"].content)
    world.transform()
    assert world.store.catalogue()["transform.events"].rows == 7
    assert world.store.catalogue()["history.users"].rows == 2


def test_a_dry_run_and_a_run_with_no_age_remove_nothing(world):
    assert "Would remove 1 raw files" in world.cli("prune", "--raw-retention-days", "20", "--dry-run").stdout
    assert "Removed 0 raw files" in world.cli("prune").stdout
    assert not gone(world)


def test_an_hour_that_is_not_transformed_stays(world):
    beside(world, "old", b"{}\n")
    prune(world.store, world.project(), 5)
    assert not gone(world) & {"old", "broken", "extra"}


def test_a_snapshot_with_a_part_that_history_lacks_stays(world):
    beside(world, "users 1", world.files["users 0"].content)
    prune(world.store, world.project(), 5)
    assert not gone(world) & {"users 1", "extra"}


def test_a_file_that_no_pipeline_takes_stays(world):
    mapping = world.mappings / "transformer/events.yaml"
    mapping.write_text(mapping.read_text().replace('"*"', "eventType=other"))
    world.transform()
    prune(world.store, world.project(), 5)
    assert gone(world) == {"users 1", "groups 1"}


def test_a_file_whose_rejects_do_not_hold_its_lines_stays(world):
    beside(world, "old", gzip.compress(b"x" * (9 << 20), 1))
    world.transform()
    prune(world.store, world.project(), 5)
    assert gone(world) & {"old", "extra"} == {"old"}


def test_files_stay_when_their_rows_are_damaged(world):
    for folder in ("transform/events", "transform/history/users"):
        for part in world.store.dataset(folder).read().parts():
            world.store.backend.write(part.key, b"damaged")
    prune(world.store, world.project(), 5)
    assert gone(world) == {"groups 1"}


def test_parts_that_a_reader_held_back_are_collected(world):
    old = {part.key for part in world.store.dataset("transform/events").read().parts()}
    with world.store.backend.reading():
        beside(world, "old", world.files["old"].content)
        world.transform()
    [superseded] = old - {part.key for part in world.store.dataset("transform/events").read().parts()}
    assert world.store.backend.stat(superseded)
    prune(world.store, world.project(), None)
    assert not world.store.backend.stat(superseded)


def test_a_dry_run_writes_nothing(world):
    root = world.store.backend.root
    for transient in ("locks", "sessions", "scratch"):
        shutil.rmtree(root / "state" / transient, ignore_errors=True)

    def tree():
        return {path: path.stat().st_mtime_ns for path in root.rglob("*")}

    before = tree()
    assert "Would remove 5 raw files" in world.cli("prune", "--older-than-days", "5", "--dry-run").stdout
    assert tree() == before
    shutil.rmtree(root)
    assert world.cli("prune", "--older-than-days", "5", "--dry-run").exit_code == 0
    assert not root.exists()


def test_a_store_that_is_not_there_is_named_and_not_made(tmp_path):
    result = cli("prune", "--older-than-days", 5, "--storage-path", tmp_path / "misspelt")
    assert f"There is no store at {tmp_path / 'misspelt'}" in result.stderr
    assert not list(tmp_path.iterdir())
