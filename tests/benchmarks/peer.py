"""Tableau's own loader on the same workload, from a copy outside the project."""

import shutil

from tests.benchmarks.measure import Figure, Measured, measure
from tests.benchmarks.pipeline import BUNDLE, TOKEN, events_in, ratio, source_flags

_TRANSFORMERS = ("generic_activity_log_auto", "entity_snapshot_auto", "tenant_reference_auto")


def compare(bench, source, python):
    folder, workload = bench.folder(), bench.workload
    # Its mappings name each other relative to the working directory.
    shutil.copytree(source / "mappings", folder / "mappings")
    environment = TOKEN | {"PYTHONPATH": str(source / "src")}

    def run(window, extra_hours):
        # Its single command accepts only https addresses, so the three stages run one after another.
        everything = ["--dataset=both", "--site-uris=All", "--reference-entities=tenant_sites,tenant_users"]
        stages = [
            ["extractor", "--pat-name=benchmark", *source_flags(server, window), *everything],
            ["transformer", *(f"--mapping=mappings/transformer/{name}.yaml" for name in _TRANSFORMERS)],
            ["loader", "--loader-mapping=mappings/loader/platform_data_bundle.yml"],
        ]
        store = folder / "store"
        steps = [
            measure([python, "-m", *stage, "--storage-path", store], folder, environment) for stage in stages
        ]
        print("  Their stages:", ", ".join(f"{step.seconds:.1f} s" for step in steps), flush=True)
        total = Measured(sum(step.seconds for step in steps), max(step.peak_mb for step in steps))
        return total, events_in(store / BUNDLE).total(), workload.delivered(extra_hours).total()

    with workload.served() as server:
        backfill, first_kept, first_due = run(workload.window, 0)
        next_hour, kept, due = run(server.deliver_next_hour(), 1)
    shutil.rmtree(folder)
    return [
        bench.in_yardsticks("Their backfill", backfill),
        bench.in_yardsticks("Their one more hour", next_hour),
        Figure("Their peak memory", max(backfill.peak_mb, next_hour.peak_mb), "MB"),
        Figure("Their rows after the backfill", first_kept, "events", note=f"of {first_due:,} delivered"),
        Figure("Their rows after one more hour", kept, "events", note=f"of {due:,} delivered"),
        ratio("Their backfill, against ours", backfill, bench.week.backfill, at_least=5),
        ratio("Their one more hour, against ours", next_hour, bench.week.next_hour, at_least=15),
    ]
