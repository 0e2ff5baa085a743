"""Brings log pipelines up to date with the raw files. All of them share one reading of each file."""

import os
from collections import deque
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import groupby
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from platform_data_assets.config._transformer.mapping import TransformerMapping
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.progress import track
from platform_data_assets.report import Report
from platform_data_assets.storage._backends.protocol import Conflict
from platform_data_assets.storage._datasets.manifest import Partition
from platform_data_assets.storage._datasets.view import DamagedParts
from platform_data_assets.storage._documents.document import attempts
from platform_data_assets.storage._memory import hand_back
from platform_data_assets.storage._raw import paths as raw_paths
from platform_data_assets.storage._raw.files import Ledger, RawFiles
from platform_data_assets.storage.schema import FILE
from platform_data_assets.storage.store import Store
from platform_data_assets.transform._logs import findings
from platform_data_assets.transform._logs.batch import BATCH_BYTES, HourBatch, Rows
from platform_data_assets.transform._logs.hour_builder import HourBuilder, LostRows
from platform_data_assets.transform._logs.pipeline import HourPlan, Pipeline
from platform_data_assets.transform._parsing.frame import Frame
from platform_data_assets.transform._parsing.key_limits import MAX_TABLE_KEYS
from platform_data_assets.transform.export import export_pipeline

# Each worker holds a batch, so memory sets this limit and not the number of cores.
_WORKERS = min(os.cpu_count() or 1, 3)
_BATCH_HOURS = 48

Built = list[tuple[HourBuilder, Partition | DamagedParts | LostRows]]


def transform_logs(
    store: Store,
    mappings: Sequence[TransformerMapping],
    hours: Collection[str] | None = None,
    output: Path | None = None,
    begun: Sequence[Report] = (),
) -> list[Report]:
    """Build the stale ones among `hours` (default all). Output files go to `output`, or the store.

    `begun` are the reports of work that this run has already done on these pipelines.
    """
    with store.session():
        raw = RawFiles(store)
        pipelines = [Pipeline(store, mapping) for mapping in mappings]
        for pipeline in pipelines:
            for report in (each for each in begun if each.name == pipeline.report.name):
                findings.take_over(pipeline, report)
        again = pipelines
        for _ in attempts("the pipelines"):
            if not (again := reconcile(raw, again, hours)):
                break
        for pipeline in pipelines:
            try:
                _declare_columns(pipeline)
                findings.conclude(pipeline, hours)
                try:
                    export_pipeline(store, pipeline.mapping, pipeline.view, output)
                except DamagedParts as damage:
                    pipeline.view = pipeline.dataset.invalidate(damage.partitions)
                    reconcile(raw, [pipeline], damage.partitions)
                    export_pipeline(store, pipeline.mapping, pipeline.view, output)
            except PlatformDataError as error:
                pipeline.report.fail(str(error))
        return [pipeline.report for pipeline in pipelines]


def reconcile(raw: RawFiles, pipelines: list[Pipeline], scope: Collection[str] | None) -> list[Pipeline]:
    """One pass over the stale hours. Returns the pipelines that need another."""
    ledger = raw.ledger("activity_log")
    stale = {pipeline: pipeline.stale_hours(ledger.versions, scope) for pipeline in pipelines}
    hours = sorted(set().union(*stale.values()))
    if not hours:
        return []
    again: set[Pipeline] = set()
    running: deque[Future[Built]] = deque()
    with ThreadPoolExecutor(_WORKERS) as pool, track("Transforming hours", len(hours)) as advance:

        def commit_oldest() -> None:
            built = running.popleft().result()
            again.update(pipeline for pipeline in pipelines if not _commit(pipeline, built))
            advance(len({builder.plan.hour for builder, _ in built}))

        for plans in _batches(ledger, stale, hours):
            running.append(pool.submit(_build, raw, plans))
            if len(running) > _WORKERS:
                commit_oldest()
        while running:
            commit_oldest()
    hand_back()
    return [pipeline for pipeline in pipelines if pipeline in again]


def _batches(ledger: Ledger, stale: dict[Pipeline, set[str]], hours: list[str]) -> Iterator[list[HourPlan]]:
    versions = ledger.versions
    batch: list[HourPlan] = []
    size = count = 0
    for hour in hours:
        files = ledger.hour(hour).files
        plans = [
            HourPlan(each, hour, each.fingerprint(versions.get(hour, "")), files, each.view.partition(hour))
            for each, its_hours in stale.items()
            if hour in its_hours
        ]
        needed = sum(files[path].size for path in set().union(*(plan.to_read for plan in plans)))
        if batch and (size + needed > BATCH_BYTES or count >= _BATCH_HOURS):
            yield batch
            batch, size, count = [], 0, 0
        batch, size, count = batch + plans, size + needed, count + 1
    yield batch


def _build(raw: RawFiles, plans: list[HourPlan]) -> Built:
    builders = {(plan.pipeline, plan.hour): HourBuilder(plan) for plan in plans}
    batch = HourBatch(raw, plans)
    for rows in batch.rows():
        _distribute(rows, batch.paths, builders)
    built: Built = []
    for builder in builders.values():
        try:
            built.append((builder, builder.finish(raw, batch.unavailable)))
        except (DamagedParts, LostRows) as error:
            built.append((builder, error))
    return built


def _distribute(rows: Rows, paths: list[str], builders: dict[tuple[Pipeline, str], HourBuilder]) -> None:
    def hour_of(entry: tuple[int, ...]) -> str:
        return raw_paths.parse(paths[entry[0]]).hour

    for hour, rejects in groupby(rows.rejects, lambda reject: hour_of(reject[:1])):
        builders[rows.pipeline, hour].add_rejects([(paths[each.file], *each[1:]) for each in rejects])
    if frame := rows.frame:
        counts = pc.value_counts(frame.table[FILE])
        start = 0
        for hour, files in groupby(
            zip(*(each.to_pylist() for each in counts.flatten()), strict=True), hour_of
        ):
            by_path = {paths[file]: count for file, count in files}
            total = sum(by_path.values())
            own = Frame(frame.table.slice(start, total), frame.schema, frame.inferred)
            # Each path is long and has many rows, so it is stored once.
            positions = own.table[FILE].combine_chunks().dictionary_encode().indices
            own.put_hidden(FILE, pa.DictionaryArray.from_arrays(positions, list(by_path)))
            builders[rows.pipeline, hour].add_rows(own, by_path)
            start += total


def _commit(pipeline: Pipeline, built: Built) -> bool:
    """Returns whether the pipeline's share of the batch is settled."""
    done, damaged = [], []
    for builder, outcome in built:
        if builder.plan.pipeline is not pipeline:
            continue
        if isinstance(outcome, Partition):
            done.append((builder, outcome))
        elif isinstance(outcome, LostRows):
            pipeline.report.fail(str(outcome))
        else:
            damaged.append(builder.plan.hour)
    # The view has moved on with earlier batches, and may by now show another run's work on these hours.
    current = [
        (b, partition) for b, partition in done if pipeline.view.partition(partition.name) == b.plan.old
    ]
    if _overfills(pipeline, current):
        return False
    try:
        if partitions := [partition for builder, partition in current if partition != builder.plan.old]:
            pipeline.view = pipeline.dataset.commit(pipeline.view, partitions, columns=pipeline.columns)
    except Conflict:
        pipeline.view = pipeline.dataset.read()
        return False
    for builder, partition in current:
        findings.note_hour(builder, partition)
    if damaged:
        pipeline.view = pipeline.dataset.invalidate(damaged)
    return not damaged and len(current) == len(done)


def _overfills(pipeline: Pipeline, built: list[tuple[HourBuilder, Partition]]) -> bool:
    """Whether another batch has taken the room for new columns that this one counted on."""
    known = pipeline.view.schema.keys()
    columns = known | {name for _, each in built for part in each.parts for name in part.schema}
    return len(columns) > MAX_TABLE_KEYS and any(builder.plan.columns < len(known) for builder, _ in built)


def _declare_columns(pipeline: Pipeline) -> None:
    """A pipeline with no rows is still a typed table. The commit also mends a damaged manifest."""
    view = pipeline.view
    if view.needs_repair or list(view.index.declared.items()) != list(pipeline.columns.items()):
        pipeline.view = pipeline.dataset.commit(view, columns=pipeline.columns)
