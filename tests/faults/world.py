"""A tenant, a Tableau site and a store, with the real command running between them."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from platform_data_assets import hours
from platform_data_assets.config._settings.storage import AwsCredentials
from platform_data_assets.sandbox.server import Sandbox
from platform_data_assets.sandbox.tableau_site import TableauSite
from platform_data_assets.sandbox.tenant import Tenant
from platform_data_assets.storage.store import Store
from tests.faults import few_mappings
from tests.publish.helpers import CURATED

PLATFORM_DATA = [str(Path(sys.executable).with_name("platform-data"))]
LONGEST_RUN = 240


class WatchedSite(TableauSite):
    def __init__(self):
        super().__init__()
        self.secrets = {self.token_secret}

    def handle(self, request):
        self.secrets.add(request.headers.get("x-tableau-auth") or self.token_secret)
        return super().handle(request)


class Result(NamedTuple):
    status: int
    output: str


class Run:
    """One process, in a session of its own, by which whatever it leaves running can be found."""

    def __init__(self, world, command):
        self._world = world
        # A pipe would stay open, and block its reader, for as long as an orphan lives.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            list(map(str, command)),
            cwd=world.project,
            env=world.environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._output,
            start_new_session=True,
        )

    def members(self):
        found = []
        for pid in psutil.pids():
            with suppress(OSError, psutil.Error):
                if (
                    os.getsid(pid) == self.process.pid
                    and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
                ):
                    found.append(psutil.Process(pid))
        return found

    def finish(self):
        status = self.process.wait(LONGEST_RUN)
        with self._output:
            self._output.seek(0)
            output = self._output.read().decode(errors="replace")
        print(f"--- status {status}\n{output[-5000:]}")
        self._world.outputs.append(output)
        assert "Traceback (most recent call last)" not in output
        return Result(status, output)

    def end(self):
        for member in self.members():
            with suppress(psutil.Error):
                member.send_signal(signal.SIGKILL)
        self.process.wait()


class World(ExitStack):
    def __init__(self, folder, s3_config=None, *, shipped_mappings=True):
        super().__init__()
        self.disk = folder / "disk"
        self.project, self.temporary = self.disk / "project", self.disk / "tmp"
        for path in (self.project, self.temporary):
            path.mkdir(parents=True)
        # It starts in the past, so that it can deliver many more hours without passing the present.
        end = hours.now() - 3 * 24 * hours.HOUR
        self.tenant = Tenant(hours=2, end=end, users=8, late_events=0.1, broken_lines=0.05, gzip=0.2)
        self.sandbox = self.enter_context(Sandbox(self.tenant))
        self.site = self.enter_context(WatchedSite())
        self.runs, self.outputs = [], []
        self.searched = set()
        """The stored files that are known to hold no secret."""
        self.is_sound = True
        settings = {
            **self.site.settings,
            "api_url": self.sandbox.url,
            "pat_secret_ref": self.sandbox.pat_secret,
            "wait_time": "0.05",
            "entity_type": ",".join(few_mappings.ENTITIES),
        }
        self.curated = CURATED if shipped_mappings else few_mappings.CURATED
        if not shipped_mappings:
            settings["mappings_dir"] = str(few_mappings.write_few_mappings(folder / "mappings"))
        if s3_config:
            from platform_data_assets.storage._backends.s3 import S3Backend

            self.store = Store(S3Backend(s3_config, AwsCredentials()))
            config = folder / "storage.yaml"
            config.write_text(json.dumps({"backend": "s3", "s3": s3_config.model_dump(exclude_unset=True)}))
            settings["storage_config"] = str(config)
        else:
            self.store = Store.local(self.project / "platform_data")
        self.environment = {
            **os.environ,
            **{f"PLATFORM_DATA_{name.upper()}": value for name, value in settings.items()},
            "TMPDIR": str(self.temporary),
        }

    def start(self, *flags, launcher=PLATFORM_DATA):
        self.is_sound = False
        window = ["--start-time", self.tenant.start.isoformat(), "--end-time", self.tenant.now.isoformat()]
        self.runs.append(run := Run(self, [*launcher, "run", *window, *flags]))
        self.callback(run.end)
        return run

    def run(self, *flags, launcher=PLATFORM_DATA):
        return self.start(*flags, launcher=launcher).finish()

    def deliver_more(self):
        """A new hour, and a late file in the first, so that a run both adds rows and replaces some."""
        tenant = self.tenant
        site, window = tenant.sites[0], tenant.advance()
        twins = tenant.events()[:1] * 2
        tenant.deliver_events(site, tenant.start, twins, at=window.start + hours.HOUR / 2)

    def stored(self, folder=""):
        return sorted(entry.key for entry in self.store.backend.walk(folder))
