"""What every part of one run of a model shares."""

from contextlib import ExitStack
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from platform_data_assets.config._models.web_model import AnyModel, ModelMapping
from platform_data_assets.models._tables.state import ModelStore
from platform_data_assets.models._tables.table import ModelTable
from platform_data_assets.report import Report
from platform_data_assets.storage._datasets.dataset import Dataset
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage.store import DATASET_ROOTS, Store

if TYPE_CHECKING:
    from platform_data_assets.models._tables.workspace import Workspace


class ModelRun:
    def __init__(
        self,
        store: Store,
        mapping: AnyModel,
        mappings_dir: Path,
        reports: dict[str, Report],
        stack: ExitStack,
    ) -> None:
        self.store, self.mapping, self.mappings_dir = store, mapping, mappings_dir
        self.reports, self._stack = reports, stack
        self.checks = {output.name: output.check_names for output in mapping.outputs}
        """The names of each table's checks."""
        self.macros = ""
        """The text of those that were last created."""
        self.views: dict[tuple[str, ...], str] = {}
        """The query behind each input's name. Several models may read the same."""
        self.days: dict[tuple[str, str], list[str | None]] = {}
        """Those found in a partition, by its version and the SQL for its time. Several models may ask."""
        self.folders = {output.table.lower(): output.folder for output in mapping.outputs}
        """Of the tables that this run may fill, by name in lower case."""
        self._found: dict[str, str] = {}
        self._twins: dict[int, Self] = {}

    def twin(self, number: int) -> Self:
        """The same run with a DuckDB of its own, for another thread."""
        if number not in self._twins:
            self._twins[number] = twin = copy(self)
            twin.macros, twin.views = "", {}
            vars(twin).pop("workspace", None)
        return self._twins[number]

    def interrupt(self) -> None:
        """From another thread: end the statement under way."""
        if "workspace" in vars(self):
            self.workspace.interrupt()

    @property
    def report(self) -> Report:
        """The one for what concerns the source, or the model as a whole."""
        return self.reports.get("page_views") or next(iter(self.reports.values()))

    @cached_property
    def workspace(self) -> "Workspace":
        # Imported here, so that a run with nothing new never loads DuckDB.
        from platform_data_assets.models._tables.workspace import open_workspace

        return self._stack.enter_context(open_workspace(self.store.backend, self.mapping))

    def dataset(self, name: str) -> Dataset:
        return self.store.dataset(self.mapping.folder(name), self.mapping.table(name))

    def stored(self, name: str) -> ModelTable:
        return ModelTable(self.dataset(name))

    def key_index(self, name: str) -> Dataset:
        """Of a `by_key` model."""
        return self.store.dataset(self.mapping.folder(f"_keys/{name}"))

    def failed(self, check: str) -> Dataset:
        """Holds what a check found, since rows never go into a message."""
        name = self.mapping.asset_key(check).removeprefix("models/").replace("/", "_")
        return self.store.dataset(f"models/_failed/{name}", f"failed.{name}")

    def find(self, table: str) -> DatasetView | None:
        """A table of the store, in any letter case, if it has any columns."""
        # The usual places first, since the catalogue reads the index of every dataset.
        for folder in self._usual_folders(table):
            view = self.store.dataset(folder).read()
            if view.index.table == table:
                self._found[table] = folder
                return view if view.schema else None
        found = self.folders.get(table.lower()) or self._stored_folders.get(table.lower())
        return view if found and (view := self.store.dataset(found).read()).schema else None

    def _usual_folders(self, table: str) -> list[str]:
        schema, _, name = table.partition(".")
        if table in self._found:
            return [self._found[table]]
        if not (name.isidentifier() and schema.isidentifier()):
            return []
        below_a_stage = [f"transform/{schema}/{name}", f"models/{schema}/{name}"]
        return [f"{schema}/{name}", *below_a_stage] if schema in DATASET_ROOTS else below_a_stage

    @cached_property
    def _stored_folders(self) -> dict[str, str]:
        return {name.lower(): view.paths.folder for name, view in self.store.catalogue().items()}


class Context(ModelRun):
    """Of a web model."""

    mapping: ModelMapping

    def __init__(
        self, model: ModelStore, mappings_dir: Path, reports: dict[str, Report], stack: ExitStack
    ) -> None:
        super().__init__(model.store, model.mapping, mappings_dir, reports, stack)
        self.model = model
