"""Writes the next version of a Hyper file in the scratch folder. The file itself is not touched."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from platform_data_assets.config._loader.mapping import LoaderMapping
from platform_data_assets.load._hyper_file import unknown_file, waste
from platform_data_assets.load._hyper_file.keys import declare_keys, keys_fingerprint
from platform_data_assets.load._hyper_file.stored_file import StoredFile
from platform_data_assets.load._tables.change import TablePlan, plan_all
from platform_data_assets.load._tables.contents import Held, of_hours
from platform_data_assets.load._tables.task import TableTask, unlisted_jobs
from platform_data_assets.load.state import TableState, TargetState
from platform_data_assets.storage.store import Store
from platform_data_assets.targets.errors import TargetError, TargetRefused
from platform_data_assets.targets.hyper import HyperFile
from platform_data_assets.targets.hyper_process import HyperException, start_hyper

# Left alone, hyperd's caches may take half of the machine's memory, and it samples each file it imports.
HYPERD_LIMITS = {
    "dbcache_memory_limit": "64m",
    "io_cache_size": "32m",
    "external_metadata_cache_size": "8m",
    "external_sampling": "0",
    "memtracker_soft_reclaim_threshold": "300m",
    "memtracker_hard_reclaim_threshold": "600m",
    # Each inserting thread would take a block of 131,072 rows, some 300 MB for the table of all events.
    "parallel_bulk_insert": "0",
    # Until a block is compressed, hyperd would look up each text in it. That takes 55 MB more than it saves.
    "blockpartition_deduplicate_string_limit": "0",
    # A file keeps 1,000 rows of each sample. With no more than that, hyperd would read them at every opening.
    "sample_max_tuples": "1001",
}
# hyperd samples a table for its query planner again and again as it grows, and maps all of it to do so.
# A long import goes without, and is sampled once at the end. A large file goes without for good.
_NO_SAMPLES = {"sample_max_tuples": "0"}
_LONG_IMPORT_ROWS = 100_000
_LARGE_FILE_BYTES = 128_000_000


@dataclass
class Finished:
    path: Path
    plans: list[TablePlan]
    tables: dict[str, TableState]
    keys: str
    anew: bool


class _TableRefused(Exception):
    def __init__(self, plan: TablePlan, error: TargetRefused) -> None:
        super().__init__(str(error))
        self.plan = plan


class _StrictFailure(Exception):
    """No table may be written."""


class Draft:
    def __init__(
        self, store: Store, mapping: LoaderMapping, file: StoredFile, state: TargetState, trusted: bool
    ) -> None:
        self._store, self._mapping, self._file = store, mapping, file
        self._state, self._trusted = state, trusted
        self._hyperd = ExitStack()
        self._connection: Any = None
        self._attached: dict[Path, HyperFile] = {}
        self._opened: Path | None = None
        self._interrupted = self._unsampled = False

    def write(
        self, jobs: Sequence[TableTask], abandoned: Collection[str], mapping_changed: bool
    ) -> Finished | None:
        """The closed file, or None if nothing is to be written."""
        begun = self.begin(jobs, abandoned, mapping_changed)
        return self.finish(begun, []) if begun else None

    def begin(
        self, jobs: Sequence[TableTask], abandoned: Collection[str], mapping_changed: bool
    ) -> Finished | None:
        """The same, but the file stays open for `finish` or `discard`: opening it again takes long."""
        stored = self._file.place.stat()
        readable = stored is not None and (self._trusted or unknown_file.is_sound(self._file, jobs))
        if not readable:
            unknown_file.warn_of_lost_hours(self._state, jobs)
        unsampled = self._is_large() or sum(map(self._rows_behind, jobs)) > _LONG_IMPORT_ROWS
        opened = self._opened if readable and unsampled == self._unsampled else None
        with ExitStack() as stack:
            stack.push(self._hyperd)
            while not self._interrupted:
                path, opened = opened or self._open(readable, unsampled), None
                try:
                    begun = self._attempt(path, jobs, readable, abandoned, mapping_changed)
                except _StrictFailure:
                    break
                except _TableRefused as refusal:
                    # Hyper cannot undo a table's changes, so the others start again from a clean copy.
                    job = refusal.plan.job
                    job.report.fail(f"Cannot load {job.table.name}: {refusal}")
                    jobs = [each for each in jobs if each.table != job.table]
                else:
                    if begun:
                        stack.pop_all()
                    return begun
        return None

    def open_copy(self) -> None:
        """Ahead of `begin`, for a trusted file. hyperd takes long to open one with many tables."""
        self._opened = self._open(True, self._is_large())

    def finish(self, begun: Finished, jobs: Sequence[TableTask]) -> Finished | None:
        """Write these tables too, and close the file. None if one of them has spoilt the draft."""
        earlier = TargetState("hyper") if begun.anew else self._state
        self._state, self._trusted = replace(earlier, tables=begun.tables), True
        with self._hyperd:
            try:
                more = self._attempt(begun.path, jobs, True, (), False) if jobs else None
            except (_StrictFailure, _TableRefused):
                return None
            # Closing would hide a failure to write the file out, such as a full disk.
            self._connection.catalog.detach_all_databases()
        if more:
            begun = replace(more, plans=[*begun.plans, *more.plans], anew=begun.anew or more.anew)
        if self._unsampled and begun.path.stat().st_size <= _LARGE_FILE_BYTES:
            with start_hyper(HYPERD_LIMITS) as hyper, hyper.connect() as self._connection:
                self._attached[self._attach(begun.path)].sample()
                self._connection.catalog.detach_all_databases()
        return begun

    def discard(self) -> None:
        with suppress(TargetError):
            self._hyperd.close()
        while self._attached:
            with suppress(OSError):
                self._attached.popitem()[0].unlink()

    def interrupt(self) -> None:
        """From another thread: end the statement under way, and with it `begin`."""
        self._interrupted = True
        if self._connection:
            self._connection.cancel()

    def _is_large(self) -> bool:
        stored = self._file.place.stat()
        return stored is not None and stored.size > _LARGE_FILE_BYTES

    def _open(self, readable: bool, unsampled: bool) -> Path:
        """A hyperd of its own, with a copy of the file or else a new one."""
        self.discard()
        self._unsampled = unsampled
        hyper = self._hyperd.enter_context(start_hyper(HYPERD_LIMITS | (_NO_SAMPLES if unsampled else {})))
        self._connection = self._hyperd.enter_context(hyper.connect())
        return self._attach(self._file.copy() if readable else None)

    def _rows_behind(self, job: TableTask) -> int:
        """About how many rows the job will write, if its source has hours."""
        state = self._state.tables.get(job.table.name)
        held = state.hour_versions if state and self._trusted and not job.bulk else {}
        hours = ((job.source and job.source.hours) or {}).items()
        return sum(
            each.rows for hour, each in hours if hour >= job.first_hour and held.get(hour) != each.version
        )

    def _attach(self, path: Path | None) -> Path:
        """With no path, a new and empty file."""
        scratch = self._store.backend.scratch
        if path is None:
            self._connection.catalog.create_database(path := scratch.file(".hyper"))
        self._attached[path] = HyperFile.for_writing(self._connection, path, f"draft{path.stem}", scratch)
        return path

    def _attempt(
        self, path: Path, jobs: Sequence[TableTask], readable: bool, abandoned: Collection[str], changed: bool
    ) -> Finished | None:
        old = self._attached[path]
        held = {
            str(name): Held(old, name, columns, self._state.tables.get(str(name)), self._trusted)
            for name, columns in old.tables().items()
            if str(name) not in abandoned
        }
        replaced = unknown_file.take_over(self._file, old, held, jobs, self._state)
        work = [
            (job, None if job.table.name in replaced else table)
            for job in (
                *jobs,
                *unlisted_jobs(jobs, self._mapping, self._state, (t.name for t in held.values())),
            )
            for table in [held.get(job.table.name)]
            if job.source or (table and job.must_hide(table.columns, table.state))
        ]
        plans = plan_all(old, work, self._state.listed_in(self._mapping) if readable else {})
        if plans is None:
            raise _StrictFailure
        if not (plans or (held and (changed or not self._trusted))):
            return None

        planned = {plan.job.table.name: plan.state for plan in plans}
        others = [table for name, table in held.items() if name not in planned]
        origin = None if self._trusted or not others else self._file.checksum()
        tables = {str(table.name): table.as_found(origin) for table in others} | planned
        keys = self._keys(tables, jobs)
        anew = not readable or self._needs_new_file(plans, tables, keys, abandoned)
        if anew and readable:
            path = self._attach(None)
            for table in others:
                self._attached[path].copy_table(table.name, old)
        for plan in plans:
            self._write_table(plan, self._attached[path], old if anew else None)
        self._note_digests(self._attached[path], tables, plans)
        if keys:
            declare_keys(self._mapping, self._attached[path])
        order = [*(table.name for table in self._mapping.tables), *tables]
        return Finished(path, plans, {name: tables[name] for name in order if name in tables}, keys, anew)

    def _note_digests(
        self, file: HyperFile, tables: dict[str, TableState], plans: Sequence[TablePlan]
    ) -> None:
        """Only the hours or the rows that were written are read."""
        for plan in plans:
            before = (
                plan.held.state if plan.held and self._trusted and plan.change.only_adds_columns else None
            )
            hours = plan.state.rows_by_hour
            plan.state.digests = None
            if before and before.digests and plan.rows.gone:
                added = sum(file.digest_of(piece, plan.names) for piece in plan.rows.pieces)
                plan.state.digests = {
                    "": before.digests[""] + added - file.digest_of(plan.rows.gone, plan.names)
                }
            elif before and before.digests and hours and plan.rows.staying:
                same = (hours.keys() & before.digests) - {piece.hour for piece in plan.rows.pieces}
                written = unknown_file.digests(file, plan.state, of_hours(hours.keys() - same))
                plan.state.digests = {hour: before.digests[hour] for hour in sorted(same)} | written
        for name, table in tables.items():
            if table.digests is None:
                tables[name] = replace(table, digests=unknown_file.digests(file, table))

    def _write_table(self, plan: TablePlan, file: HyperFile, origin: HyperFile | None) -> None:
        try:
            file.write_anew(plan.change, origin) if origin else file.apply(plan.change)
        except TargetRefused as error:
            try:
                self._connection.execute_scalar_query("SELECT 1")
            except HyperException:
                raise TargetError(f"hyperd stopped. The file is as it was: run again. {error}") from None
            raise _TableRefused(plan, error) from None

    def _keys(self, tables: Collection[str], jobs: Sequence[TableTask]) -> str:
        keys = keys_fingerprint(self._mapping)
        absent = [table.name for table in self._mapping.tables if table.name not in tables]
        if keys and absent and jobs:
            jobs[0].report.warn(f"The file gets its relationships once it holds {', '.join(absent)}.")
        return "" if absent else keys

    def _needs_new_file(
        self, plans: Sequence[TablePlan], tables: dict[str, TableState], keys: str, abandoned: Collection[str]
    ) -> bool:
        # Hyper cannot drop a key. And what was dropped, perhaps for being private, would linger in the waste.
        if not self._trusted or keys or self._state.keys or abandoned or any(p.hides_values for p in plans):
            return True
        staying = {name: table.cells for name, table in tables.items()}
        for plan in plans:
            staying[plan.job.table.name] = (
                plan.rows.staying * len(plan.schema) if plan.change.only_adds_columns else 0
            )
        return waste.is_mostly_waste(self._state, sum(staying.values()))
