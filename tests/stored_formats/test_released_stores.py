"""Stores that released versions wrote, from the demo's made-up tenant. They are never made again."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest

from tests.cli.helpers import cli, query

ROWS = {
    "transform.activity_log": 259,
    "rejects.activity_log": 1,
    "transform.sign_ins": 25,
    "Extract.ActivityLog": 259,
    "ingest.staff_roster": 42,
    "rejects.staff_roster": 3,
    "snapshots.users": 48,
    "reference.tenant_users": 48,
    "history.group_users": 88,
    "derived.page_views": 42,
    "derived.content_usage": 72,
}


def counts():
    return query("SELECT " + ", ".join(f'(SELECT count(*) FROM {table}) AS "{table}"' for table in ROWS))[0]


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.tar.xz")), ids=lambda path: path.name)
def released(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return (tmp_path / "store").rename("platform_data")


def test_it_opens_whole_and_takes_a_late_file_once_its_raw_files_are_gone(released):
    assert counts() == ROWS
    cli("verify")
    [first] = query("SELECT * FROM transform.sign_ins ORDER BY eventTime LIMIT 1")
    folder = min(released.glob(f"extract/*/*/*/*/*/*/eventType={first['eventType']}"))
    shutil.rmtree(released / "extract")
    folder.mkdir(parents=True)
    (folder / "late.txt").write_text(json.dumps(first))
    cli("transform")
    cli("model")
    cli("load")
    grown = {"transform.activity_log": 260, "transform.sign_ins": 26, "Extract.ActivityLog": 260}
    assert counts() == ROWS | grown
