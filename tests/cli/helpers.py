"""Runs `platform-data`, in this process where that will do."""

import json
import os
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner
from filelock import FileLock

from platform_data_assets.cli import main

PROGRAM = [sys.executable, "-m", "platform_data_assets"]


def cli(*arguments, status=0, **options):
    result = CliRunner().invoke(main, [str(each) for each in arguments], catch_exceptions=False, **options)
    assert "Traceback" not in result.stderr, result.stderr
    assert result.exit_code == status, result.output
    return result


def query(sql, *flags):
    return json.loads(cli("query", sql, "--format", "json", *flags).stdout)


def count(table, *flags):
    return query(f"SELECT count(*) AS n FROM {table}", *flags)[0]["n"]


def signed_in(sandbox):
    """The flags that point a command at the sandbox, and at all that it has delivered."""
    window = sandbox.tenant.window
    return [
        *("--api-url", sandbox.url, "--pat-secret-ref", sandbox.pat_secret),
        *("--start-time", window.start.isoformat(), "--end-time", window.end.isoformat()),
    ]


def log_entries(folder="platform_data/logs"):
    newest = max(Path(folder).glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)
    return [json.loads(line) for line in newest.read_text(encoding="utf-8").splitlines()]


def files_of(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def built_demo(tmp_path_factory):
    """A folder where the demo has run, with a user's real settings all around it. All workers share one."""
    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "demo"
    with FileLock(folder.with_suffix(".lock")):
        if not (folder / "stdout.txt").exists():
            folder.mkdir(exist_ok=True)
            (folder / ".env").write_text(
                "PLATFORM_DATA_STORAGE_CONFIG=real.yaml\nPLATFORM_DATA_SITE_IDS=real"
            )
            real = {"PLATFORM_DATA_MAPPINGS_DIR": "real", "DAGSTER_HOME": str(folder / "real")}
            with chdir(folder):
                result = cli("demo", "--storage-path", "platform_data", "--hours", 6, env=real)
            (folder / ".env").unlink()
            (folder / "stderr.txt").write_text(result.stderr, encoding="utf-8")
            (folder / "stdout.txt").write_text(result.stdout, encoding="utf-8")
    return folder


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
