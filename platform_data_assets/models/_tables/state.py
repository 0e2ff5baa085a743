"""How far a model has come, and the journal that commits several tables as one."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from platform_data_assets.config._models.web_model import EVENTS, METADATA, ModelMapping
from platform_data_assets.config._project.files import is_shipped
from platform_data_assets.errors import ConfigError
from platform_data_assets.models._tables.table import ModelTable
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.manifest import dump_partitions, load_partitions
from platform_data_assets.storage._documents.document import encode
from platform_data_assets.storage._documents.migrations import from_stored
from platform_data_assets.storage.store import Store


@dataclass(frozen=True)
class ModelState:
    owner: str = ""
    gives_way_to: str = ""
    """For the shipped model, the schema that it moves to when a Snowplow model wants this one."""
    recipe: str = ""
    """The fingerprint of the SQL and the parameters. Empty until the first batch."""
    progress: dict[str, Any] = field(default_factory=dict)
    """The source's own record of what has been processed."""
    run_id: str | None = None
    versions: dict[str, str] = field(default_factory=dict)
    """Each table that batches keep up to date, by folder, as the last one left it."""
    work_tables: dict[str, list[str]] = field(default_factory=dict)
    """The folders that `cleanup_mode` kept, by module."""
    folders: list[str] = field(default_factory=list)
    """Everything that destroying must drop, whatever the mapping says by then."""
    journal: dict[str, Any] = field(default_factory=dict)


def state_key(mapping: ModelMapping) -> str:
    return f"state/models/{mapping.schema_of(EVENTS)}/model{mapping.entropy}.json"


def read_state(store: Store, mapping: ModelMapping) -> ModelState:
    return from_stored(ModelState, store.document(state_key(mapping)).read())


class ModelStore:
    """The part of the store that one model owns. Use it only under the model's lock."""

    def __init__(self, store: Store, mapping: ModelMapping, still_locked: Callable[[], None]) -> None:
        self.store, self.mapping, self._still_locked = store, mapping, still_locked
        self.key, self._owning = state_key(mapping), threading.Lock()
        self.state = read_state(store, mapping)
        self._gives_way_to = (
            mapping.model_name if is_shipped(mapping) and mapping.source.type == "tableau" else ""
        )
        self._owner = f"{mapping.source.type} model '{mapping.model_name}'"
        if self.state.owner not in ("", self._owner):
            message = (
                f"{mapping.table('page_views')} belongs to the {self.state.owner}. Give this model another "
                "schema, with a line such as `output_schema: web`, or run `platform-data model --destroy` "
                "with that one's mapping."
            )
            raise ConfigError(mapping.describe(["output_schema"], message))
        if self.state.journal:
            self._apply_journal()

    def dataset(self, name: str) -> Dataset:
        return self.store.dataset(self.mapping.folder(name), self.mapping.table(name))

    def scratch_dataset(self, name: str) -> Dataset:
        table = f"{self.mapping.scratch_schema}.{name}{self.mapping.entropy}"
        return self.store.dataset(self.mapping.folder(f"_scratch/{name}"), table)

    def is_intact(self) -> bool:
        """Whether every table is as the last batch left it."""
        views = self.store.backend.map(lambda folder: self.store.dataset(folder).read(), self.state.versions)
        return all(
            view.version == version and all(summary.fingerprint for summary in view.summaries.values())
            for view, version in zip(views, self.state.versions.values(), strict=True)
        )

    def save(self, **changes: Any) -> None:
        state = replace(self.state, owner=self._owner, gives_way_to=self._gives_way_to, **changes)
        if state != self.state:
            self._still_locked()
            self.store.backend.write(self.key, encode(vars(state), self.key))
            self.state = state

    def own(self, *datasets: Dataset) -> None:
        with self._owning:
            self.save(folders=sorted({*self.state.folders, *(dataset.folder for dataset in datasets)}))

    def commit(self, tables: Iterable[ModelTable], **changes: Any) -> None:
        """Change these tables and the state together. Once the journal is written, any run can finish."""
        journal = {
            table.dataset.folder: {
                "table": table.dataset.table,
                "order": list(table.schema),
                "remove": table.removed,
                **dump_partitions(table.replaced),
            }
            for table in tables
            if table.changes
        }
        self.save(journal=journal, **changes)
        self._apply_journal()

    def _apply_journal(self) -> None:
        versions = dict(self.state.versions)
        for folder, entry in self.state.journal.items():
            dataset = self.store.dataset(folder, entry["table"])
            partitions = list(load_partitions(entry).values())
            view = dataset.commit(dataset.read(), partitions, remove=entry["remove"], order=entry["order"])
            if folder in versions:
                versions[folder] = view.version
        folders = {*self.state.folders, *self.state.journal} - {self.mapping.folder(METADATA)}
        self.save(journal={}, versions=versions, folders=sorted(folders))

    def drop_work_tables(self, keep: Callable[[str, str], bool]) -> None:
        """Drop the kept work tables for which `keep(module, folder)` no longer holds."""
        kept: dict[str, list[str]] = {}
        for module, folders in self.state.work_tables.items():
            for folder in folders:
                if keep(module, folder):
                    kept.setdefault(module, []).append(folder)
                else:
                    self.store.dataset(folder).drop()
        self.save(work_tables=kept)

    def destroy(self, declared: Iterable[str]) -> int:
        """Drop every table but the metadata, and say how many there were."""
        # Forgotten first, so that a model left half dropped is built again from the start.
        self.save(recipe="", progress={}, versions={})
        folders = {*self.state.folders, *declared} - {self.mapping.folder(METADATA)}
        datasets = [each for each in map(self.store.dataset, sorted(folders)) if each.read().exists]
        for dataset in datasets:
            dataset.drop()
        self.store.backend.delete([self.key])
        self.state = ModelState()
        return len(datasets)
