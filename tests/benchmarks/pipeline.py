"""The product on the workload, through its command line, with every result checked."""

import json
import os
import shutil
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from statistics import median

from tableauhyperapi import Connection, HyperProcess, Telemetry, escape_name

from tests.benchmarks.measure import MB, Figure, Measured, expect, platform_data
from tests.benchmarks.workload import PAT_SECRET, ROOT, Workload

BUNDLE = "loader/platform_data_bundle.hyper"
LATENCY = 0.05
MEMORY_LIMIT_MB = 1000
TOKEN = {"BENCHMARK_TOKEN": PAT_SECRET}
_COUNT = 'SELECT "siteLuid", "eventType", count(*) AS events FROM {} GROUP BY 1, 2'
_LOGS_ONLY = """
load_name: platform_data_bundle
target: {type: hyper, hyper_path: "{storage_path}/loader/platform_data_bundle.hyper"}
tables:
  - table: ActivityLog
    schema: Extract
    transformer_mappings: [../transformer/activity_log.yaml]
    write_mode: append
"""


@dataclass(frozen=True)
class Runs:
    folder: Path
    backfill: Measured
    next_hour: Measured | None = None
    """Given that hour as its window."""
    scheduled_hour: Measured | None = None
    """Given no window, as a scheduler would start it."""


def source_flags(server, window=None):
    flags = ["--api-url", server.url, "--pat-secret-ref", "env:BENCHMARK_TOKEN"]
    if window:
        flags += ["--start-time", f"{window.start:%Y-%m-%dT%H:%M:%SZ}"]
        flags += ["--end-time", f"{window.end:%Y-%m-%dT%H:%M:%SZ}"]
    return flags


def events_in(bundle):
    """Rows by site and event type, read with none of the product's code."""
    with (
        HyperProcess(Telemetry.DO_NOT_SEND_USAGE_DATA_TO_TABLEAU, parameters={"log_config": ""}) as hyper,
        Connection(hyper.endpoint) as connection,
    ):
        # Opened for writing, the file may change, and the next load would then write every table again.
        connection.execute_command(
            f"ATTACH DATABASE {escape_name(str(bundle))} AS b WITH (access_mode = 'readonly')"
        )
        rows = connection.execute_list_query(_COUNT.format('b."Extract"."ActivityLog"'))
    return Counter({(site, event_type): count for site, event_type, count in rows})


@dataclass
class Bench:
    """What several benchmarks compare with is measured once."""

    workdir: Path
    unprepared: Workload
    release: Path | None = None
    """An export of an earlier commit, which runs through PYTHONPATH."""
    rounds: int = 3

    @cached_property
    def workload(self):
        return self.unprepared.prepare()

    @cached_property
    def ten_weeks(self):
        return replace(self.workload, hours=10 * self.workload.hours).prepare()

    @cached_property
    def yardstick(self):
        return self.workload.yardstick()

    @cached_property
    def shipped_jobs(self):
        """Ours, and then the release's if there is one. They take turns, since a machine's speed drifts."""
        codes = [{}, *([{"PYTHONPATH": str(self.release)}] if self.release else [])]
        rounds = [[self.run(self.workload, env=env) for env in codes] for _ in range(self.rounds)]
        return [best_of(each) for each in zip(*rounds, strict=True)]

    @property
    def week(self):
        return self.shipped_jobs[0]

    @cached_property
    def logs_only(self):
        return best_of([self.run_logs_only() for _ in range(self.rounds)])

    def run_logs_only(self):
        mappings = self.folder()
        for kind in ("transformer", "loader"):
            (mappings / kind).mkdir()
        shutil.copy(ROOT / "mappings/transformer/activity_log.yaml", mappings / "transformer")
        (mappings / "loader/logs.yml").write_text(_LOGS_ONLY)
        flags = ["--mappings-dir", mappings, "--dataset", "activitylog", "--reference-entities", "None"]
        return self.run(self.workload, flags=flags)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self.workdir))

    def run(self, workload, *, latency=0, more_hours=True, flags=(), fetch_bundle=None, env=None):
        folder, env = self.folder(), TOKEN | (env or {})

        def run_and_check(window, extra_hours):
            measured = platform_data("run", *source_flags(server, window), *flags, cwd=folder, env=env)
            bundle = fetch_bundle(folder) if fetch_bundle else folder / "platform_data" / BUNDLE
            expect("Events in the Hyper file", events_in(bundle), workload.delivered(extra_hours))
            return measured

        with workload.served(latency) as server:
            backfill = run_and_check(workload.window, 0)
            if not more_hours:
                return Runs(folder, backfill)
            next_hour = run_and_check(server.deliver_next_hour(), 1)
            server.deliver_next_hour()
            return Runs(folder, backfill, next_hour, run_and_check(None, 2))

    def between_yardsticks(self, work):
        """A shared machine's speed drifts, so each run has its own yardstick: half before it, half after."""
        before = self.workload.yardstick(slice(0, None, 2))
        measured = work()
        return replace(measured, yardstick=before + self.workload.yardstick(slice(1, None, 2)))

    def in_yardsticks(self, name, measured, at_most=None):
        yardstick = measured.yardstick or self.yardstick
        note = f"{_seconds(measured)}; its yardstick {yardstick:.2f} s"
        return Figure(name, measured.seconds / yardstick, "yardsticks", at_most, note=note)


def best(runs):
    return min(runs, key=attrgetter("seconds"))


def best_of(rounds):
    """The quickest of each kind of run, with the first round's store."""
    for runs in rounds[1:]:
        shutil.rmtree(runs.folder)
    kinds = ("backfill", "next_hour", "scheduled_hour")
    return Runs(rounds[0].folder, *(best(map(attrgetter(kind), rounds)) for kind in kinds))


def _seconds(measured):
    stolen = f" ({measured.stolen:.0%} stolen)" if measured.stolen >= 0.01 else ""
    return f"{measured.seconds:.2f} s{stolen}"


def ratio(name, measured, base, **target):
    note = f"{_seconds(measured)} against {_seconds(base)}"
    return Figure(name, measured.seconds / base.seconds, "times", note=note, **target)


def peak_memory(name, *runs, at_most=MEMORY_LIMIT_MB):
    return Figure(name, max(run.peak_mb for run in runs), "MB", at_most=at_most)


def yardstick(bench):
    entries = [entry for hour in bench.workload.window.hours() for entry in bench.workload.index(hour)]
    lines, size = (sum(entry[key] for entry in entries) for key in ("lines", "size"))
    note = f"{lines:,} events, {len(entries):,} files, {size / MB:,.0f} MB"
    return [Figure("One yardstick", bench.yardstick, "s", note=note)]


def transform(bench):
    folder, workload = bench.folder(), bench.workload
    with workload.served() as server:
        flags = source_flags(server, workload.window)
        extract = platform_data("extract", *flags, "--dataset", "activitylog", cwd=folder, env=TOKEN)
    mapping = ROOT / "mappings/transformer/activity_log.yaml"

    def from_scratch():
        shutil.rmtree(folder / "platform_data/transform", ignore_errors=True)
        # Otherwise the system would still be writing out what the last command stored.
        os.sync()
        return bench.between_yardsticks(lambda: platform_data("transform", "--mapping", mapping, cwd=folder))

    runs = [from_scratch() for _ in range(bench.rounds)]
    reply = platform_data("query", _COUNT.format("transform.activity_log"), "--format", "json", cwd=folder)
    found = {(row["siteLuid"], row["eventType"]): row["events"] for row in json.loads(reply.stdout)}
    expect("Events in the dataset", found, dict(workload.delivered()))
    shutil.rmtree(folder)
    return [
        bench.in_yardsticks("Extract the logs", extract),
        bench.in_yardsticks("Transform all events", best(runs), at_most=1.5),
        peak_memory("Peak memory", extract, *runs),
    ]


def week(bench):
    ours, *others = bench.shipped_jobs
    for name, kind in (
        ("Backfill, API to Hyper", attrgetter("backfill")),
        ("One more hour", attrgetter("next_hour")),
        ("One more hour, given no window", attrgetter("scheduled_hour")),
    ):
        yield Figure(name, kind(ours).seconds, "s", note=f"{kind(ours).cpu_seconds:.2f} CPU s")
        for theirs in map(kind, others):
            figure = ratio("  against the release", kind(ours), theirs, at_most=1)
            cost = f"{theirs.cpu_seconds:.2f} CPU s and {theirs.peak_mb:,.0f} MB"
            yield replace(figure, note=f"{figure.note}; that took {cost}")
    yield peak_memory("Peak memory", ours.backfill, ours.next_hour, ours.scheduled_hour)
    yield Figure("Hyper file", (ours.folder / "platform_data" / BUNDLE).stat().st_size / MB, "MB")


def latency(bench):
    slow = bench.run(bench.workload, latency=LATENCY, more_hours=False)
    shutil.rmtree(slow.folder)
    return [ratio("Backfill with 50 ms on every request", slow.backfill, bench.week.backfill, at_most=1.5)]


def ten_weeks(bench):
    one, ten = bench.week, bench.run(bench.ten_weeks)
    shutil.rmtree(ten.folder)
    return [
        ratio("Backfill, against one week", ten.backfill, one.backfill, at_most=11),
        ratio("One more hour, against one week", ten.next_hour, one.next_hour, at_most=1.5),
        ratio("The same, given no window", ten.scheduled_hour, one.scheduled_hour, at_most=1.5),
        peak_memory("Peak memory", ten.backfill, ten.next_hour, ten.scheduled_hour, at_most=1500),
    ]


def startup(bench):
    def typical(word):
        return median(platform_data(word, cwd=bench.week.folder).seconds for _ in range(5))

    return [
        Figure("--help", typical("--help"), "s", at_most=0.5, note="median of 5"),
        Figure("status, on the week's store", typical("status"), "s", at_most=1.5, note="median of 5"),
    ]
