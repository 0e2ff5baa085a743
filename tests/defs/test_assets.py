"""The one factory, the resources and the IO manager."""

import ast
from dataclasses import replace
from pathlib import Path

import dagster as dg
import pyarrow as pa
import pytest

from platform_data_assets._plan.executor import PlanExecutor
from platform_data_assets._plan.steps import PlanStep, StepOutput
from platform_data_assets.config.project import Project
from platform_data_assets.definitions import StagesResource, build_definitions
from platform_data_assets.defs._assets import blueprint
from platform_data_assets.defs._assets.blueprint import key_of
from platform_data_assets.errors import ConfigError
from platform_data_assets.hours import HOUR
from platform_data_assets.report import Report
from tests.cli.helpers import cli
from tests.defs.helpers import (
    EVENTS,
    LOGS,
    QUIET,
    TABLE,
    Deployment,
    events_in,
    facts,
    failure,
    late_event,
    small_project,
)

pytestmark = pytest.mark.long

ROOT = Path(__file__).parents[2]


def test_a_broken_mapping_is_one_failed_asset_and_the_rest_runs(tmp_path, deploy, instance):
    settings = deploy().project.settings
    (tmp_path / "mappings/transformer/bad.yaml").write_text("output_filename: bad\ninputs: []\nouptut: {}\n")
    dagster, broken = Deployment(Project.read(settings), instance), "mappings/transformer/bad"
    assert "bad.yaml:3" in dagster.repository.asset_graph.get(key_of(broken)).description
    [alone] = dagster.tick_sensor("load_after_changes")
    assert "bad.yaml:3" in failure(alone)
    assert not dagster.hyper_file.exists()

    assert dagster.run_range("activity_logs", 1, 1).success
    [load] = dagster.tick_sensor("load_after_changes")
    assert "bad.yaml:3" in failure(load)
    assert events_in(dagster.hyper_file)
    assert dagster.settle() == []
    assert dagster.skipped.startswith(f"Still behind: {broken}.")


def test_a_new_kind_of_step_becomes_an_asset_that_the_sensor_runs(deploy, monkeypatch):
    alert = PlanStep("alert", "alert", (StepOutput("alerts/idle", (EVENTS,), checks=("sent",)),))
    build, run = blueprint.build_plan, PlanExecutor.run

    def with_alert(project):
        return replace(plan := build(project), steps=(*plan.steps, alert))

    def run_alert(self, step, **options):
        return [Report("alerts/idle", checks={"sent": None})] if step == alert else run(self, step, **options)

    monkeypatch.setattr(blueprint, "build_plan", with_alert)
    monkeypatch.setattr(PlanExecutor, "run", run_alert)
    dagster = deploy()
    dagster.run_range("activity_logs", 1, 1)
    [load] = dagster.tick_sensor("load_after_changes")
    assert load.success
    assert facts(load, "alerts/idle")


def test_a_data_version_changes_with_the_data_alone(deploy, sandbox):
    dagster = deploy()

    def versions():
        results = dagster.run_range("activity_logs", 1, 1), dagster.run("load_tables")
        found = [
            event.materialization for each in results for event in each.get_asset_materialization_events()
        ]
        return {each.asset_key.to_user_string(): each.tags["dagster/data_version"] for each in found}

    first = versions()
    assert versions() == first
    late_event(sandbox, 1, at=sandbox.tenant.now - HOUR / 2)
    assert {key for key, version in versions().items() if version != first[key]} == {LOGS, EVENTS, TABLE}


@pytest.mark.parametrize("place", ["disk", "s3"])
def test_datasets_are_handed_to_our_assets_and_to_the_user_s(tmp_path, sandbox, instance, request, place):
    settings = {}
    if place == "s3":
        s3 = request.getfixturevalue("s3_config").model_dump_json(exclude_unset=True)
        (storage := tmp_path / "storage.yaml").write_text(f"backend: s3\ns3: {s3}")
        settings = {"storage_config": storage}
    project = small_project(tmp_path, sandbox, **settings)
    dagster = Deployment(project, instance)
    dagster.run_range("activity_logs", 2, 1)
    handed = [e for e in dagster.run("load_tables").all_events if e.is_loaded_input]
    assert "transform_events" in {event.event_specific_data.input_name for event in handed}
    rows = {hour: each.rows for hour, each in dagster.store.dataset(EVENTS).read().summaries.items()}
    ins = {"events": dg.AssetIn(key_of(EVENTS))}

    @dg.asset(ins=ins)
    def of_all(events: pa.Table):
        return events.num_rows

    @dg.asset(ins=ins, partitions_def=dagster.partitions.definition)
    def of_an_hour(events: pa.Table):
        return events.num_rows

    @dg.asset(ins=ins)
    def by_handle(events):
        return events.table().num_rows

    mine = [of_all, of_an_hour, by_handle]
    defs = dg.Definitions.merge(build_definitions(project), dg.Definitions(mine))
    result = defs.resolve_implicit_global_asset_job_def().execute_in_process(
        QUIET, instance, dagster.key(1), asset_selection=[each.key for each in mine]
    )
    counted = [result.output_for_node(each.op.name) for each in mine]
    assert counted == [sum(rows.values()), rows[max(rows)], sum(rows.values())]
    assert 0 < rows[max(rows)] < sum(rows.values())


@pytest.fixture
def example(tmp_path, sandbox, instance, monkeypatch):
    """The code location in the docs, and ours alone on the same store."""
    [code] = [b for b in (ROOT / "docs/operations.md").read_text().split("```") if b.startswith("python")]
    sign_ins = {"transformer/sign_ins.yaml": (ROOT / "mappings/transformer/sign_ins.yaml").read_text()}
    project = small_project(tmp_path, sandbox, sign_ins)
    monkeypatch.setenv("PLATFORM_DATA_STORAGE_PATH", str(project.settings.storage_path))
    monkeypatch.setenv("PLATFORM_DATA_MAPPINGS_DIR", str(project.mappings_dir))
    exec(code.removeprefix("python"), names := {})
    return names["defs"], Deployment(project, instance)


def test_the_example_in_the_docs_runs(example, instance):
    defs, dagster = example
    dagster.run_range("activity_logs", 3, 1)
    job = defs.resolve_implicit_global_asset_job_def()
    result = job.execute_in_process(QUIET, instance, asset_selection=[key_of("sign_in_count")])
    stored = dagster.store.dataset("transform/sign_ins").read()
    assert result.output_for_node("sign_in_count") == stored.rows > 0


def test_the_condition_in_the_docs_follows_our_asset_though_hours_are_missing(example, instance):
    defs, dagster = example
    plain = dg.AssetSpec(
        "plain", deps=[key_of("transform/sign_ins")], automation_condition=dg.AutomationCondition.eager()
    )
    tick = ticking(
        dg.Definitions.merge(defs, dg.Definitions([dg.multi_asset(specs=[plain])(idle)])), instance
    )
    assert tick() == set()
    dagster.run_range("activity_logs", 1, 1)
    assert tick() == {"sign_in_count"}
    assert tick() == set()


def test_no_condition_sees_what_the_command_line_stored_and_the_sensor_does(deploy, sandbox, instance):
    dagster = deploy()
    dagster.run_range("activity_logs", 1, 1)
    dagster.settle()
    follow = dg.AutomationCondition.any_deps_updated()
    table = dg.AssetSpec("table", deps=[key_of(LOGS), key_of(EVENTS)], automation_condition=follow)
    mine = dg.Definitions([dg.multi_asset(specs=[table])(idle)])
    tick = ticking(dg.Definitions.merge(build_definitions(dagster.project), mine), instance)
    tick()
    loaded, settings = events_in(dagster.hyper_file).total(), dagster.project.settings
    late_event(sandbox, 1, at=sandbox.tenant.now - HOUR / 2)
    cli(
        *("extract", "--dataset", "activitylog", "--storage-path", settings.storage_path),
        *("--api-url", sandbox.url, "--pat-secret-ref", sandbox.pat_secret),
        *("--start-time", (sandbox.tenant.now - HOUR).isoformat()),
        *("--end-time", sandbox.tenant.now.isoformat()),
    )
    assert tick() == set()
    assert dagster.settle() == ["transform_logs", "load_tables"]
    assert events_in(dagster.hyper_file).total() == loaded + 1
    assert tick() == {"table"}


def idle():
    pass


def ticking(defs, instance):
    """Each call is a tick of Dagster's automation, and gives the assets that it asks for."""
    cursor = None

    def tick():
        nonlocal cursor
        result = dg.evaluate_automation_conditions(defs, instance, cursor=cursor)
        cursor = result.cursor
        keys = defs.resolve_all_asset_keys()
        return {key.to_user_string() for key in keys if result.get_num_requested(key)}

    return tick


def test_the_resource_takes_settings_and_a_secret_only_by_reference(tmp_path, sandbox, instance, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", sandbox.pat_secret)
    project = small_project(tmp_path, sandbox, pat_secret_ref="not-the-token")
    stages = StagesResource(pat_secret_ref="env:MY_TOKEN", storage_path=str(tmp_path / "other"))
    job = build_definitions(project, stages).resolve_job_def("reference_lists")
    result = job.execute_in_process(QUIET, instance)
    assert (tmp_path / "other/extract").is_dir()
    assert sandbox.pat_secret not in str([result.dagster_run, instance.all_logs(result.run_id)])
    with pytest.raises(ConfigError, match=r"^pat_secret_ref: Dagster would show it\. Write env:NAME"):
        StagesResource(pat_secret_ref=sandbox.pat_secret)


def misuses(tree):
    """Private names of other packages, and attributes that are set on what those packages define."""
    foreign = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".").split(".")
                if path[0] not in ("platform_data_assets", "__future__", "_typeshed"):
                    foreign.add(alias.asname or alias.name.partition(".")[0])
                    yield from (".".join(path) for part in path if part[0] == "_" and part[1] != "_")
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant) and str(node.value).startswith("dagster._"):
            yield node.value
        if isinstance(node, ast.Attribute) and (text := ast.unparse(node)).partition(".")[0] in foreign:
            is_private = node.attr[0] == "_" and node.attr[1] != "_" and text != "os._exit"
            if is_private or (isinstance(node.ctx, ast.Store) and not text.startswith("sys.")):
                yield text


def test_no_method_is_patched_and_no_private_name_is_used():
    bad = "from dagster._core import x\nimport dagster as dg\ndg.A.b = dg._c\nm = 'dagster._core.y'"
    assert len(list(misuses(ast.parse(bad)))) == 4
    texts = {path: path.read_text() for path in (ROOT / "platform_data_assets").rglob("*.py")}
    assert [(path.name, each) for path, text in texts.items() for each in misuses(ast.parse(text))] == []
    # Strict mypy refuses to set a method on an instance, unless it is told to look away.
    assert [path.name for path, text in texts.items() if "method-assign" in text] == []
