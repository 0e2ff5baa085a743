"""Runs the SQL of a custom module."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import duckdb

from platform_data_assets.config.model import EVENTS
from platform_data_assets.config.model_options import ModuleInput
from platform_data_assets.errors import PlatformDataError, choices
from platform_data_assets.models import steps
from platform_data_assets.models.context import Context
from platform_data_assets.models.custom import Module
from platform_data_assets.models.source import Scope
from platform_data_assets.models.table import Table
from platform_data_assets.storage.schema import TEXT
from platform_data_assets.storage.sql import identifier, select, sql_type
from platform_data_assets.storage.view import DatasetView

if TYPE_CHECKING:
    from platform_data_assets.models.batch import Batch


def run_sql(context: Context, module: Module, own_inputs: Mapping[str, str]) -> str:
    """Make the module's this-run table, given a query for each of the model's tables that it reads."""
    workspace, result = context.workspace, f"{module.name}_this_run"
    for name, query in own_inputs.items():
        workspace.view(name, query)
    for each in module.config.reads:
        if each.is_outside:
            schema, _, name = each.table.partition(".")
            query = _outside_query(module, each, module.outside[each.table])
            workspace.connection.execute(
                f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}; "
                f"CREATE OR REPLACE VIEW {identifier(schema, name)} AS {query}"
            )
    workspace.set(module.config.variables)
    try:
        statements = workspace.connection.extract_statements(module.sql)
        if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
            raise PlatformDataError(f"{module.path} must hold one SELECT, and nothing else.")
        workspace.create(result, module.sql)
    except (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.InterruptException):
        raise
    except duckdb.Error as error:
        readable = ", ".join(each.table for each in module.config.reads)
        raise PlatformDataError(f"{module.path}: {error}\nThe module reads: {readable}.") from None
    workspace.set(dict.fromkeys(module.config.variables) | steps.variables(context.mapping))
    columns = workspace.connection.sql(f"FROM {identifier(result)}").columns
    for name in filter(None, [*module.config.key, module.config.time_column]):
        if name not in columns:
            raise PlatformDataError(
                f"{module.path} gives no column '{name}', which the mapping names. {choices(name, columns)}"
            )
    if module.is_blocked:
        workspace.connection.execute(f"DELETE FROM {identifier(result)}")
    return result


def _outside_query(module: Module, each: ModuleInput, view: DatasetView | None) -> str:
    declared = {**each.columns, **each.optional_columns}
    if not declared:
        if view:
            return select(view)
        raise PlatformDataError(
            f"{module.name} reads {each.table}, which is not in the store. Build it first, or list its "
            "`columns` in the model mapping to have it read as empty until then."
        )
    casts = ", ".join(
        f"TRY_CAST({identifier(name) if view else 'NULL'} AS {sql_type(kind)}) AS {identifier(name)}"
        for name, kind in declared.items()
    )
    if not view:
        return f"SELECT {casts} WHERE false"
    stored = {name: kind if view.schema.get(name) == kind else TEXT for name, kind in declared.items()}
    return f"SELECT {casts} FROM ({select(view, schema=stored)})"


def build_staged(batch: "Batch", module: Module, scope: Scope) -> None:
    """Update the table of a module that reads staged rows, as part of their batch."""
    own = {}
    for each in module.config.reads:
        if not (each.is_staged or each.is_outside):
            # Snowplow's events are kept apart from the batches, which start every other table again.
            kept_apart = each.table == EVENTS and batch.mapping.source.type == "snowplow"
            table = Table(batch.model.dataset(EVENTS)) if kept_apart else batch.table(each.table)
            own[each.table] = batch.workspace.stored(table)
    result = run_sql(batch.context, module, own)
    replaces = [batch.among(identifier(result), module.config.key)]
    if all(each.table in batch.staged for each in module.config.reads if each.is_staged):
        # A row goes when its page view or session does, though the SQL no longer mentions it.
        replaces += [scope.by_column[name] for name in module.config.key if name in scope.by_column]
    batch.workspace.upsert(
        module.name, result, batch.table(module.name), module.layout, " OR ".join(replaces)
    )
