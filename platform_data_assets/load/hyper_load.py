"""Loads a Hyper file: check it against its state, write a copy, rename the copy, then write the state."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from platform_data_assets.config.loader import LoaderMapping
from platform_data_assets.load import waste
from platform_data_assets.load.begun import Begun
from platform_data_assets.load.job import Job
from platform_data_assets.load.keys import keys_fingerprint
from platform_data_assets.load.loaded import LoadedFile, LoadedTable
from platform_data_assets.load.places import Place
from platform_data_assets.load.plan import Plan
from platform_data_assets.load.sources import Sources
from platform_data_assets.load.state import TargetState, read_state, write_state
from platform_data_assets.load.stored_file import StoredFile
from platform_data_assets.storage.parts import checksum
from platform_data_assets.storage.store import Store

if TYPE_CHECKING:
    from platform_data_assets.load.hyper_draft import Draft, Finished


class HyperLoad:
    """Made and used while the file's lock is held."""

    def __init__(self, store: Store, mapping: LoaderMapping, place: Place, jobs: Sequence[Job]) -> None:
        self._store, self._mapping, self._jobs = store, mapping, jobs
        self._file = StoredFile(place, store.backend.scratch)
        self.state = read_state(store).get(place.id) or TargetState("hyper")
        self._trusted = self._file.looks_like(self.state)
        self._draft: Draft | None = None

    def run(self, sources: Sources, still_held: Callable[[], None], begun: Begun | None = None) -> None:
        """`begun` is what `begin` gave earlier in this session. It is used if nothing has changed since."""
        file, state = self._file, self.state
        file.remove_leftovers()
        exists = file.place.stat() is not None
        behind = self._open(sources, exists)
        if self._trusted and not behind and not self._mapping_changed():
            return
        if not exists and not any(job.source for job in self._jobs):
            return
        if begun and self._is_routine(exists) and begun.suits(state, behind):
            if self._go_on(begun, behind, still_held):
                return
            begun.path.unlink()
        self._trusted = exists and bool(state.tables) and file.checksum() == state.checksum
        if self._trusted and not behind and not self._mapping_changed():
            # The store was copied or moved, which changes only the file's time.
            self._save(state, still_held)
            return
        self._rewrite(behind, still_held)

    def begin(self, sources: Sources) -> Begun | None:
        """A draft with the tables that come from the transform stage. Neither file nor state changes."""
        exists = self._file.place.stat() is not None
        if not self._is_routine(exists):
            return None
        jobs = [job for job in self._open(sources, exists) if _is_transformed(job)]
        if not jobs or (exists and self._file.checksum() != self.state.checksum):
            return None
        finished = self._draft_from(self.state, exists).write(jobs, (), False)
        if finished is None or any(job.report.exit_status for job in jobs):
            return None
        return _closed(finished, self.state)

    def interrupt(self) -> None:
        """From another thread. It may take several calls to end `begin`."""
        if self._draft:
            self._draft.interrupt()

    def _open(self, sources: Sources, exists: bool) -> list[Job]:
        """Give each job its source, and return those that are behind it."""
        tables = self.state.tables
        for job in self._jobs:
            sources.open(job, tables.get(job.table.name) if exists else None, self._file.place.stem)
        return [job for job in self._jobs if job.is_behind(tables.get(job.table.name))]

    def _is_routine(self, exists: bool) -> bool:
        """Whether this is a first load, or one that only brings tables of earlier loads up to date."""
        tables = self.state.tables.values()
        known = self._trusted and all(table.write_mode for table in tables) if exists else not tables
        return known and not self._mapping.relationships and not self._mapping_changed()

    def _mapping_changed(self) -> bool:
        listed = {table.name for table in self._mapping.tables}
        keys = keys_fingerprint(self._mapping) if listed <= self.state.tables.keys() else ""
        return keys != self.state.keys or bool(self._abandoned())

    def _abandoned(self) -> list[str]:
        """Tables that this load no longer lists. One that was appended to may be the only copy, and stays."""
        listed = {table.name for table in self._mapping.tables}
        return [
            name
            for name, table in self.state.tables.items()
            if name not in listed
            and table.load_name == self._mapping.load_name
            and "append" not in table.write_mode
        ]

    def _draft_from(self, state: TargetState, trusted: bool) -> "Draft":
        # Imported here, so that a load with nothing new does not pay for the Hyper library.
        from platform_data_assets.load.hyper_draft import Draft

        self._draft = Draft(self._store, self._mapping, self._file, state, trusted)
        return self._draft

    def _rewrite(self, behind: Sequence[Job], still_held: Callable[[], None]) -> None:
        finished = self._draft_from(self.state, self._trusted).write(
            behind if self._trusted else self._jobs, self._abandoned(), self._mapping_changed()
        )
        if finished:
            self._replace(_closed(finished, self.state), still_held)

    def _go_on(self, begun: Begun, behind: Sequence[Job], still_held: Callable[[], None]) -> bool:
        """False if the load has to start afresh, which then reports the cause."""
        from platform_data_assets.load.hyper_draft import Spoilt

        rest = [job for job in behind if job.is_behind(begun.state.tables.get(job.table.name))]
        draft = self._draft_from(begun.state, True)
        try:
            finished = draft.go_on(begun.path, rest, begun.unsampled) if rest else None
        except Spoilt:
            return False
        last = _closed(finished, begun.state) if finished else replace(begun, plans=[])
        self._replace(replace(last, plans=[*begun.hand_over(behind), *last.plans]), still_held)
        return True

    def _replace(self, draft: Begun, still_held: Callable[[], None]) -> None:
        if draft.unsampled:
            from platform_data_assets.load.hyper_draft import sample

            sample(draft.path, self._file.scratch)
        draft.state.checksum = checksum(draft.path)
        still_held()
        self._trusted = False
        self._file.replace(draft.path)
        self._save(draft.state, still_held)
        for plan in draft.plans:
            plan.report_written()

    def _save(self, state: TargetState, still_held: Callable[[], None]) -> None:
        self._file.stamp(state)
        still_held()
        write_state(self._store, self._file.place.id, state)
        self.state, self._trusted = state, True

    def loaded(self) -> LoadedFile | None:
        """None when there is no file, or its content is not known."""
        if not self._trusted:
            return None
        tables = tuple(
            LoadedTable(
                table.schema,
                table.name,
                table.columns,
                table.rows,
                table.version,
                None if table.rows_by_hour is None else table.hour_versions,
            )
            for table in self.state.tables.values()
        )
        keys = self.state.keys
        return LoadedFile(self._file.readable, self._mapping.load_name, tables, bool(keys), keys)


def _is_transformed(job: Job) -> bool:
    folders = job.source.datasets if job.source else {}
    return bool(folders) and all(folder.startswith("transform/") for folder in folders)


def _closed(finished: "Finished", earlier: TargetState) -> Begun:
    state = TargetState("hyper", finished.tables, finished.path.stat().st_size, keys=finished.keys)
    waste.note_size(state, None if finished.anew else earlier)
    return Begun(earlier, finished.path, state, finished.plans, finished.unsampled)
