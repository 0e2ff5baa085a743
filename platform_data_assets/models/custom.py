"""A custom module as one run finds it: its SQL, and the tables that it reads."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from platform_data_assets.config.model_options import CustomModule, ModuleInput
from platform_data_assets.config.yaml_file import read_text
from platform_data_assets.errors import choices
from platform_data_assets.models.context import Context
from platform_data_assets.models.table import Layout
from platform_data_assets.storage.view import DatasetView


@dataclass(frozen=True)
class Module:
    config: CustomModule
    path: Path
    sql: str
    outside: dict[str, DatasetView | None]
    """The tables that it reads from the rest of the store. None is one that does not exist."""

    @classmethod
    def load(cls, context: Context, config: CustomModule) -> Self:
        path = context.mapping.sql_path(config, context.mappings_dir)
        outside = {each.table: context.find(each.table) for each in config.reads if each.is_outside}
        module = cls(config, path, read_text(path), outside)
        for warning in module.warnings:
            context.reports[config.name].warn(warning)
        return module

    @property
    def name(self) -> str:
        return self.config.name

    @property
    def layout(self) -> Layout:
        config = self.config
        period = config.rebuild or ("day" if config.is_staged and config.time_column else "all")
        dated = (config.time_column,) if config.time_column and config.rebuild in ("day", "month") else ()
        return Layout(config.key, config.time_column, period, dated)

    @property
    def recipe(self) -> object:
        """When this changes, every row is built again."""
        versions = {name: view and view.version for name, view in self.outside.items()}
        return self.sql, self.config.model_dump(exclude={"description", "sql", "cleanup_mode"}), versions

    def _lacking(self, each: ModuleInput, *, required: bool) -> list[str]:
        view = self.outside.get(each.table)
        wanted = each.columns if required else each.optional_columns
        return [name for name in wanted if name not in view.schema] if view else []

    @property
    def is_blocked(self) -> bool:
        """Whether an input lacks a column without which the result would mislead."""
        return any(self._lacking(each, required=True) for each in self.config.reads)

    @property
    def warnings(self) -> list[str]:
        found = []
        for each in self.config.reads:
            view = self.outside.get(each.table)
            for name in self._lacking(each, required=True):
                found.append(
                    f"{each.table} has no column '{name}', so this table is empty. Correct the name in the "
                    f"model mapping and in {self.path.name}. {choices(name, view.schema if view else ())}"
                )
            if names := self._lacking(each, required=False):
                found.append(f"{each.table} lacks {', '.join(map(repr, names))}: read as null.")
        return found
