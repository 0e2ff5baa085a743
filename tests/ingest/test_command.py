from pathlib import Path

import pytest

from tests.cli.helpers import cli, count


@pytest.fixture(autouse=True)
def jobs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("platform_data").mkdir()
    Path("platform_data/a.csv").write_text("id\n1\n2\n")
    source = "source: {endpoint: store, properties: {source_file_pattern: a.csv}}\n"
    Path("good.yaml").write_text(source)
    Path("bad.yaml").write_text(source + "schema: {filter_sql: absent > 1}")


def test_a_refused_job_does_not_stop_the_next():
    result = cli("ingest", "-m", "bad.yaml", "-m", "good.yaml", status=1)
    assert "bad.yaml:2: schema.filter_sql: this SQL cannot run" in result.stderr
    assert count("ingest.good") == 2


def test_a_refused_job_upstream_of_a_load_fails_only_its_own_table():
    Path("mappings/ingestion").mkdir(parents=True)
    for name in ("bad", "good"):
        Path(f"{name}.yaml").rename(f"mappings/ingestion/{name}.yaml")
    Path("both.yml").write_text(
        'target: {type: hyper, hyper_path: "{storage_path}/loader/both.hyper"}\n'
        "tables: [{table: Bad, dataset: ingest.bad}, {table: Good, dataset: ingest.good}]"
    )
    result = cli("load", "--ensure-upstream", "--loader-mapping", "both.yml", status=1)
    assert "bad.yaml:2: schema.filter_sql: this SQL cannot run" in result.stderr
    assert count("Extract.Good") == 2


def test_a_lone_refused_job_is_a_wrong_call():
    assert "schema.filter_sql" in cli("ingest", "-m", "bad.yaml", status=2).stderr
