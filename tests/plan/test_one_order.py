from pathlib import Path

import pytest

from platform_data_assets._plan.build import build_plan
from platform_data_assets._plan.selections import loads_and_upstream
from platform_data_assets._plan.steps import PlanStep, RunPlan, StepOutput
from platform_data_assets.config.project import Project
from platform_data_assets.config.settings import Settings
from tests.cli.helpers import cli, count, python
from tests.mapping_files import write_files
from tests.plan.helpers import NO_TENANT, PEOPLE_AND_TEAMS, write_people_and_teams

WAYS = {
    "run": ["run", *NO_TENANT],
    "recorded": ["run", *NO_TENANT],
    "ingest": ["ingest"],
    "named": ["ingest", "-m", "mappings/ingestion/people.yaml", "-m", "mappings/ingestion/teams.yaml"],
    "upstream": ["load", "--ensure-upstream"],
}


@pytest.mark.parametrize("way", WAYS)
def test_a_job_runs_after_the_job_that_it_validates_against(way, tmp_path):
    write_people_and_teams()
    cli(*WAYS[way], env={"DAGSTER_HOME": str(tmp_path) if way == "recorded" else None})
    assert count("ingest.people") == 3


def test_a_run_that_is_not_recorded_does_not_import_dagster():
    write_people_and_teams()
    printed = python(f"""
import sys
from platform_data_assets.cli import main
main(["run", *{NO_TENANT}], standalone_mode=False)
print("dagster" in sys.modules)
""")
    assert (printed.splitlines()[-1], count("Extract.People")) == ("False", 3)


def test_upstream_of_a_load_is_only_what_it_reads():
    write_files(
        Path("mappings"), PEOPLE_AND_TEAMS | {"ingestion/z.yaml": PEOPLE_AND_TEAMS["ingestion/teams.yaml"]}
    )
    steps = loads_and_upstream(Project.load(Settings())).in_order()
    assert [step.name for step in steps] == ["ingest_teams", "ingest_people", "write_staff"]


def test_each_shipped_output_comes_once_and_after_what_it_reads():
    plan, built = build_plan(Project.load(Settings())), []
    for step in plan.in_order():
        for output in step.outputs:
            assert set(output.deps) <= set(built)
            built.append(output.key)
    assert sorted(built) == sorted(plan.outputs)


def test_steps_that_read_each_other_run_in_parts():
    first = PlanStep("first", "model", (StepOutput("a"), StepOutput("c", ("b",))))
    second = PlanStep("second", "model", (StepOutput("b", ("a",)),))
    assert [step.keys for step in RunPlan((first, second)).in_order()] == [["a"], ["b"], ["c"]]


def test_if_hyper_s_library_cannot_load_only_the_load_fails():
    write_people_and_teams()
    printed = python(f"""
import sys
from platform_data_assets.cli import main
sys.modules["tableauhyperapi"] = None
try:
    main(["run", *{NO_TENANT}])
except SystemExit as ended:
    print(ended.code)
""")
    assert (printed.splitlines()[-1], count("ingest.people")) == ("1", 3)
