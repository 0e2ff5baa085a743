"""Loads a Hyper file: check it against its state, write a copy, rename the copy, then write the state."""

from collections.abc import Callable, Sequence

from platform_data_assets.config._loader.mapping import LoaderMapping
from platform_data_assets.load._hyper_file import waste
from platform_data_assets.load._hyper_file.description import LoadedFile, describe_file
from platform_data_assets.load._hyper_file.draft import Draft, Finished
from platform_data_assets.load._hyper_file.keys import keys_fingerprint
from platform_data_assets.load._hyper_file.open_draft import Begun
from platform_data_assets.load._hyper_file.stored_file import StoredFile
from platform_data_assets.load._hyper_file.unknown_file import has_same_content
from platform_data_assets.load._sources.find import SourceFinder, is_still_stored
from platform_data_assets.load._tables.task import TableTask, unlisted_jobs
from platform_data_assets.load.state import TargetState, read_state, write_state
from platform_data_assets.storage._datasets.parts import checksum
from platform_data_assets.storage.places import Place
from platform_data_assets.storage.store import Store


class HyperLoad:
    """Made and used while the file's lock is held."""

    def __init__(self, store: Store, mapping: LoaderMapping, place: Place, jobs: Sequence[TableTask]) -> None:
        self._store, self._mapping, self._jobs = store, mapping, jobs
        self._file = StoredFile(place, store.backend.scratch)
        self.state = read_state(store).get(place.id) or TargetState("hyper")
        self._trusted = self._file.looks_like(self.state)
        self._draft: Draft | None = None

    def run(self, sources: SourceFinder, still_held: Callable[[], None], begun: Begun | None = None) -> None:
        """`begun` is what `begin` gave earlier in this session. It is used if nothing has changed since."""
        file, state = self._file, self.state
        file.remove_leftovers()
        exists = file.place.stat() is not None
        behind = self._open(sources, exists)
        if self._trusted and not behind and not self._mapping_changed():
            return
        if not exists and not any(job.source for job in self._jobs):
            return
        if begun:
            if self._is_routine(exists) and (finished := begun.finish(state, behind)):
                self._replace(finished, still_held)
                return
            begun.draft.discard()
        self._trusted = exists and bool(state.tables) and is_as_written(file, state)
        if self._trusted and not behind and not self._mapping_changed():
            # The store was copied or the file was queried, which changes no row.
            self._save(state, still_held)
            return
        self._rewrite(behind, still_held)

    def open_copy(self) -> None:
        """What `begin` can do before the transform stage has run."""
        sources = (folder for table in self.state.tables.values() for folder in table.sources)
        is_wanted = any(folder.startswith("transform/") for folder in sources)
        if is_wanted and self._is_routine(True) and self._file.checksum() == self.state.checksum:
            self._new_draft().open_copy()

    def begin(self, sources: SourceFinder) -> Begun | None:
        """A draft with the tables that come from the transform stage. Neither file nor state changes."""
        exists = self._file.place.stat() is not None
        if not self._is_routine(exists):
            return None
        jobs = [job for job in self._open(sources, exists) if _is_transformed(job)]
        if not jobs or (exists and not self._draft and self._file.checksum() != self.state.checksum):
            return None
        draft = self._draft or self._new_draft()
        written = draft.begin(jobs, (), False)
        if written is None or any(job.report.exit_status for job in jobs):
            draft.discard()
            return None
        return Begun(self.state, draft, written)

    def discard(self) -> None:
        if self._draft:
            self._draft.discard()

    def interrupt(self) -> None:
        """From another thread. It may take several calls to end `begin`."""
        if self._draft:
            self._draft.interrupt()

    def _open(self, sources: SourceFinder, exists: bool) -> list[TableTask]:
        """Give each job its source, and return those that are behind it."""
        tables = self.state.tables
        for job in self._jobs:
            sources.open(job, tables.get(job.table.name) if exists else None, self._file.place.stem)
        jobs = *self._jobs, *unlisted_jobs(self._jobs, self._mapping, self.state)
        return [job for job in jobs if job.is_behind(tables.get(job.table.name))]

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
        """Tables that this load no longer lists. One that may be the only copy of its rows stays."""
        listed = {table.name for table in self._mapping.tables}
        return [
            name
            for name, table in self.state.tables.items()
            if name not in listed
            and table.load_name == self._mapping.load_name
            and "append" not in table.write_mode
            and not (table.gathers and (table.missing_rows or not is_still_stored(self._store, table)))
        ]

    def _new_draft(self) -> Draft:
        self._draft = Draft(self._store, self._mapping, self._file, self.state, self._trusted)
        return self._draft

    def _rewrite(self, behind: Sequence[TableTask], still_held: Callable[[], None]) -> None:
        jobs = behind if self._trusted else self._jobs
        if finished := self._new_draft().write(jobs, self._abandoned(), self._mapping_changed()):
            self._replace(finished, still_held)

    def _replace(self, finished: Finished, still_held: Callable[[], None]) -> None:
        state = TargetState("hyper", finished.tables, keys=finished.keys, checksum=checksum(finished.path))
        state.size = finished.path.stat().st_size
        waste.note_size(state, None if finished.anew else self.state)
        still_held()
        self._trusted = False
        self._file.replace(finished.path)
        self._save(state, still_held)
        for plan in finished.plans:
            plan.report_written()

    def _save(self, state: TargetState, still_held: Callable[[], None]) -> None:
        self._file.stamp(state)
        still_held()
        write_state(self._store, self._file.place.id, state)
        self.state, self._trusted = state, True

    def loaded(self) -> LoadedFile | None:
        """None when there is no file, or its content is not known."""
        return describe_file(self._mapping, self.state, self._file.readable) if self._trusted else None


def is_as_written(file: StoredFile, state: TargetState) -> bool:
    """Whether the file holds what `state` describes. If so, the state takes its checksum."""
    if (found := file.checksum()) != state.checksum:
        if not has_same_content(file, state):
            return False
        state.checksum = found
    return True


def _is_transformed(job: TableTask) -> bool:
    folders = job.source.datasets if job.source else {}
    return bool(folders) and all(folder.startswith("transform/") for folder in folders)
