"""Loads a Hyper file: check it against its state, write a copy, rename the copy, then write the state."""

from collections.abc import Callable, Sequence

from platform_data_assets.config.loader import LoaderMapping
from platform_data_assets.load import waste
from platform_data_assets.load.job import Job
from platform_data_assets.load.keys import keys_fingerprint
from platform_data_assets.load.loaded import LoadedFile, LoadedTable
from platform_data_assets.load.places import Place
from platform_data_assets.load.sources import Sources
from platform_data_assets.load.state import TargetState, read_state, write_state
from platform_data_assets.load.stored_file import StoredFile
from platform_data_assets.storage.parts import checksum
from platform_data_assets.storage.store import Store


class HyperLoad:
    """Made and used while the file's lock is held."""

    def __init__(self, store: Store, mapping: LoaderMapping, place: Place, jobs: Sequence[Job]) -> None:
        self._store, self._mapping, self._jobs = store, mapping, jobs
        self._file = StoredFile(place, store.backend.scratch)
        self.state = read_state(store).get(place.id) or TargetState("hyper")
        self._trusted = self._file.looks_like(self.state)

    def run(self, sources: Sources, still_held: Callable[[], None]) -> None:
        file, state = self._file, self.state
        file.remove_leftovers()
        exists = file.place.stat() is not None
        for job in self._jobs:
            sources.open(job, state.tables.get(job.table.name) if exists else None, file.place.stem)
        behind = [job for job in self._jobs if job.is_behind(state.tables.get(job.table.name))]
        if self._trusted and not behind and not self._mapping_changed():
            return
        if not exists and not any(job.source for job in self._jobs):
            return
        self._trusted = exists and bool(state.tables) and file.checksum() == state.checksum
        if self._trusted and not behind and not self._mapping_changed():
            # The store was copied or moved, which changes only the file's time.
            self._save(state, still_held)
            return
        self._rewrite(behind, still_held)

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

    def _rewrite(self, behind: Sequence[Job], still_held: Callable[[], None]) -> None:
        # Imported here, so that a load with nothing new does not pay for the Hyper library.
        from platform_data_assets.load.hyper_draft import Draft

        draft = Draft(self._store, self._mapping, self._file, self.state, self._trusted)
        finished = draft.write(
            behind if self._trusted else self._jobs, self._abandoned(), self._mapping_changed()
        )
        if finished is None:
            return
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
