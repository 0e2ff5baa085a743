"""Tableau's own loader on the same logs, from a copy outside the project."""

import shutil

import yaml

from tests.benchmarks.measure import Figure, Measured, measure
from tests.benchmarks.pipeline import BUNDLE, TOKEN, best, best_of, events_in, ratio, source_flags

_TRANSFORMER = "mappings/transformer/generic_activity_log_auto.yaml"
_LOADER = "mappings/loader/platform_data_bundle.yml"


def compare(bench, source, python):
    """The two take turns, since a machine's speed drifts."""
    rounds = [(bench.run_logs_only(), *_round(bench, source, python)) for _ in range(bench.rounds)]
    own, backfills, hours, first_kept, kept = zip(*rounds, strict=True)
    ours, workload = best_of(own), bench.workload
    backfill, next_hour = best(backfills), best(hours)
    first_due, due = (f"of {workload.delivered(extra).total():,} delivered" for extra in (0, 1))
    shutil.rmtree(ours.folder)
    return [
        Figure("Their peak memory", max(backfill.peak_mb, next_hour.peak_mb), "MB"),
        Figure("Their rows after the backfill", first_kept[0], "events", note=first_due),
        Figure("Their rows after one more hour", kept[0], "events", note=due),
        ratio("Their backfill, against ours", backfill, ours.backfill, at_least=10),
        ratio("Their one more hour, against ours", next_hour, ours.next_hour, at_least=35),
    ]


def _round(bench, source, python):
    folder, workload = bench.folder(), bench.workload
    # Its mappings name each other relative to the working directory.
    shutil.copytree(source / "mappings", folder / "mappings")
    mapping = yaml.safe_load((folder / _LOADER).read_text(encoding="utf-8"))
    mapping["tables"] = [table for table in mapping["tables"] if table["table"] == "ActivityLog"]
    (folder / _LOADER).write_text(yaml.safe_dump(mapping))
    store, environment = folder / "store", TOKEN | {"PYTHONPATH": str(source / "src")}

    def run(window):
        # Its single command accepts only https addresses, so the three stages run one after another.
        stages = [
            ["extractor", "--pat-name=benchmark", *source_flags(server, window), "--site-uris=All"],
            ["transformer", f"--mapping={_TRANSFORMER}"],
            ["loader", f"--loader-mapping={_LOADER}"],
        ]
        steps = [
            measure([python, "-m", *stage, "--storage-path", store], folder, environment) for stage in stages
        ]
        print("  Their stages:", ", ".join(f"{step.seconds:.1f} s" for step in steps), flush=True)
        total = Measured(sum(step.seconds for step in steps), max(step.peak_mb for step in steps))
        return total, events_in(store / BUNDLE).total()

    with workload.served() as server:
        backfill, first_kept = run(workload.window)
        next_hour, kept = run(server.deliver_next_hour())
    shutil.rmtree(folder)
    return backfill, next_hour, first_kept, kept
