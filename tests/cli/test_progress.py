import os
import subprocess
from contextlib import suppress

import pytest

from tests.cli.helpers import PROGRAM, cli, signed_in


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_progress_bars_show_on_a_terminal_only(sandbox):
    screen, terminal = os.openpty()
    with subprocess.Popen(
        [*PROGRAM, "extract", *signed_in(sandbox)],
        env=os.environ | {"TERM": "xterm", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=terminal,
    ) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError), open(screen, "rb", buffering=0) as output:
            while chunk := output.read(4096):
                shown += chunk
        results = process.communicate()[0]
    assert process.returncode == 0
    assert b"Fetching activity logs" in shown
    assert b"extract/activity_log" in results
    assert b"\x1b" not in results
    assert "Fetching" not in cli("extract", *signed_in(sandbox)).output
