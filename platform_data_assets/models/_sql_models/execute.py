"""Runs the SQL of a SQL model or a custom module."""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

import duckdb
import pyarrow as pa

from platform_data_assets.config._models.sql_model import SqlModel
from platform_data_assets.config._models.web_model import EVENTS
from platform_data_assets.config._models.web_options import ModuleInput
from platform_data_assets.errors import PlatformDataError, choices
from platform_data_assets.models._datasets import awaited, create_view, known_tables, typed_schema, with_nulls
from platform_data_assets.models._sql_models.module import Module
from platform_data_assets.models._web_model import steps
from platform_data_assets.models._web_model.event_source import BatchTables, Scope
from platform_data_assets.models.assertions import explained
from platform_data_assets.models.context import ModelRun
from platform_data_assets.storage.schema import TEXT
from platform_data_assets.storage.sql import identifier, select, sql_type


def run_sql(context: ModelRun, module: Module, own_inputs: Mapping[str, str]) -> str:
    """Make the this-run table. An input that is given no query is read whole."""
    with running(context, module):
        return select_rows(context, module, own_inputs)


def select_rows(context: ModelRun, module: Module, own_inputs: Mapping[str, str]) -> str:
    workspace, config, result = context.workspace, module.config, f"{module.name}_this_run"
    open_inputs(context, module, own_inputs)
    open_files(context, module)
    if [each.type.name for each in workspace.connection.extract_statements(module.sql)] != ["SELECT"]:
        raise PlatformDataError(f"{module.path} must hold one SELECT, and nothing else.")
    try:
        _create_in_bounded_memory(context, result, module.sql)
    except duckdb.CatalogException as error:
        missing = re.search(r"Table with name (\S+) does not exist", str(error))
        for name in (name for name, view in module.outside.items() if not view):
            if missing and name.lower().endswith(missing[1].strip('"').lower()):
                raise PlatformDataError(
                    f"{module.path} reads {name}, which is not in the store. Build it first, or list its "
                    "`columns` in the mapping to have it read as empty until then. "
                    + choices(name, context.store.catalogue())
                ) from None
        raise
    columns = workspace.connection.sql(f"FROM {identifier(result)}").columns
    for name in filter(
        None, [*config.key, config.time_column, *(config.columns if isinstance(config, SqlModel) else ())]
    ):
        if name not in columns:
            raise PlatformDataError(
                f"{module.path} gives no column '{name}', which the mapping names. {choices(name, columns)}"
            )
    if module.is_blocked:
        workspace.connection.execute(f"DELETE FROM {identifier(result)}")
    return result


def _create_in_bounded_memory(context: ModelRun, name: str, query: str) -> None:
    """DuckDB holds in memory the side of a join that it guesses is smaller. If that fails, the second."""
    workspace = context.workspace
    try:
        workspace.create(name, query)
    except duckdb.OutOfMemoryException:
        workspace.rows("SET disabled_optimizers = 'build_side_probe_side'")
        workspace.create(name, query)
        workspace.rows("RESET disabled_optimizers")


@contextmanager
def running(context: ModelRun, module: Module) -> Iterator[None]:
    """While this lasts the module has its variables and macros, and DuckDB's errors are its own."""
    workspace = context.workspace
    with explained(context, module.name, str(module.path)):
        workspace.set(module.config.variables)
        macros = module.macros if module.macros != context.macros else ""
        for statement in workspace.connection.extract_statements(macros):
            if statement.type != duckdb.StatementType.CREATE:
                raise PlatformDataError(f"{module.path.with_name('macros.sql')} may only create macros.")
            workspace.connection.execute(
                re.sub(r"(?i)CREATE\s+MACRO", "CREATE OR REPLACE MACRO", statement.query)
            )
        context.macros = module.macros
        disabled = "build_side_probe_side" if module.config.join_as_written else ""
        workspace.connection.execute(f"SET disabled_optimizers = '{disabled}'")
        try:
            yield
        finally:
            workspace.connection.execute("RESET disabled_optimizers")
            if module.config.variables:
                workspace.set(dict.fromkeys(module.config.variables) | steps.variables(context.mapping))


def open_inputs(context: ModelRun, module: Module, queries: Mapping[str, str]) -> None:
    for each in module.config.reads:
        query = queries.get(each.table) or (each.table in module.outside and input_query(module, each))
        if query and each.is_outside:
            name = tuple(each.table.lower().split(".", 1))
            for full in (name, ("datasets", *name)) if "datasets" in module.sql.lower() else (name,):
                if context.views.get(full) != query:
                    create_view(context.workspace.connection, full, query)
                    context.views[full] = query
        elif query:
            context.workspace.view(each.table, query)


def open_files(context: ModelRun, module: Module) -> None:
    """Each is read as an ingestion job would read it, and its rows are numbered in `position`."""
    for name, path in module.files.items():
        from platform_data_assets.formats.read import read_tables

        if not (tables := list(read_tables(path, report=context.reports.get(module.name)))):
            raise PlatformDataError(f"{path} is empty. It needs at least its header.")
        header = ["_".join(words.split()) for words in tables[0].column_names]
        rows = pa.concat_tables(tables).rename_columns(header)
        with context.workspace.lend("data_file", rows.append_column("position", pa.arange(0, len(rows)))):
            context.workspace.create(name, "FROM data_file")


def input_query(module: Module, each: ModuleInput, partitions: Iterable[str] | None = None) -> str | None:
    """None for a table that does not exist, and of which nothing is known."""
    view, declared = module.outside[each.table], {**each.columns, **each.optional_columns}
    if not view:
        columns = declared or known_tables().get(each.table.lower())
        return with_nulls(columns) if columns else None
    parts = view.parts(module.partitions(each) if partitions is None else partitions)
    if not declared:
        absent = {name: TEXT for name in each.requires if name not in view.schema}
        absent |= awaited(each.table, view.schema, module.words)
        return select(view, parts, typed_schema(view) | absent)
    stored = {name: kind if view.schema.get(name) == kind else TEXT for name, kind in declared.items()}
    casts = (
        f"TRY_CAST({identifier(n)} AS {sql_type(kind)}) AS {identifier(n)}" for n, kind in declared.items()
    )
    return f"SELECT {', '.join(casts)} FROM ({select(view, parts, stored)})"


def build_staged(batch: BatchTables, module: Module, scope: Scope) -> None:
    """Update the table of a module that reads staged rows, as part of their batch."""
    own = {}
    for each in module.config.reads:
        if not (each.is_staged or each.is_outside):
            # Snowplow's events are kept apart from the batches, which start every other table again.
            kept_apart = each.table == EVENTS and batch.mapping.source.type == "snowplow"
            own[each.table] = batch.workspace.stored(
                (batch.context.stored if kept_apart else batch.table)(each.table)
            )
    result = run_sql(batch.context, module, own)
    replaces = [batch.among(identifier(result), module.config.key)]
    if all(each.table in batch.staged for each in module.config.reads if each.is_staged):
        # A row goes when its page view or session does, though the SQL no longer mentions it.
        replaces += [scope.by_column[name] for name in module.config.key if name in scope.by_column]
    batch.workspace.upsert(
        module.name, result, batch.table(module.name), module.layout, " OR ".join(replaces)
    )
