"""What every part of one run of a model shares."""

from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from platform_data_assets.models.state import ModelStore
from platform_data_assets.report import Report
from platform_data_assets.storage.view import DatasetView

if TYPE_CHECKING:
    from platform_data_assets.models.workspace import Workspace


class Context:
    def __init__(
        self, model: ModelStore, mappings_dir: Path, reports: dict[str, Report], stack: ExitStack
    ) -> None:
        self.model, self.store, self.mapping = model, model.store, model.mapping
        self.mappings_dir, self.reports, self._stack = mappings_dir, reports, stack

    @property
    def report(self) -> Report:
        """The one for what concerns the source, or the model as a whole."""
        return self.reports["page_views"]

    @cached_property
    def workspace(self) -> "Workspace":
        # Imported here, so that a run with nothing new never loads DuckDB.
        from platform_data_assets.models.workspace import open_workspace

        return self._stack.enter_context(open_workspace(self.store.backend, self.mapping))

    def find(self, table: str) -> DatasetView | None:
        """A table of the store, if it has any columns."""
        schema, _, name = table.partition(".")
        # The usual places first, since the catalogue reads the index of every dataset.
        for folder in (f"{schema}/{name}", f"transform/{schema}/{name}", f"models/{schema}/{name}"):
            if name.isidentifier() and schema.isidentifier():
                view = self.store.dataset(folder).read()
                if view.index.table == table:
                    return view if view.schema else None
        found = self._catalogue.get(table)
        return found if found and found.schema else None

    @cached_property
    def _catalogue(self) -> dict[str, DatasetView]:
        return self.store.catalogue()
