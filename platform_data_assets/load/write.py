"""Carries out a plan, in the target itself or in a new Hyper file beside the old one."""

from collections.abc import Mapping
from dataclasses import replace

from platform_data_assets.load.held import Held
from platform_data_assets.load.loaded import HOUR_COLUMN
from platform_data_assets.load.plan import Plan
from platform_data_assets.progress import track
from platform_data_assets.storage.schema import HOUR
from platform_data_assets.targets.base import SqlTarget
from platform_data_assets.targets.errors import Refused
from platform_data_assets.targets.names import TableName, quote

ASIDE = "_platform_data_rebuild"


def write_in_place(plan: Plan, target: SqlTarget) -> None:
    """Alter the table where that is enough, so that its grants and the views on it last."""
    name, held = plan.job.name, plan.held
    if held and plan.fits_in_place and (plan.rows.staying or target.shared):
        target.add_columns(name, {n: kind for n, kind in plan.state.columns.items() if n not in held.columns})
        plan.state.columns = {**held.columns, **plan.state.columns}
        if plan.rows.remove != "FALSE":
            target.delete(name, plan.rows.remove)
    elif held and plan.rows.staying:
        aside = replace(held, name=TableName(name.schema, ASIDE))
        target.rename(name, ASIDE)
        _create(plan, target)
        _carry(plan, target, aside)
        target.drop(aside.name)
    else:
        if held:
            target.drop(name)
        _create(plan, target)
    _fill(plan, target)


def write_anew(plan: Plan, target: SqlTarget) -> None:
    """Write into an empty file, taking the rows that stay from the file that holds them."""
    _create(plan, target)
    if (held := plan.held) and plan.rows.staying:
        _carry(plan, target, held)
    _fill(plan, target)


def copy_table(held: Held, target: SqlTarget) -> None:
    target.create(held.name, held.target.declared_columns(held.name) or {})
    target.execute(
        f"INSERT INTO {target.sql_name(held.name)} SELECT * FROM {held.target.sql_name(held.name)}"
    )


def _create(plan: Plan, target: SqlTarget) -> None:
    target.create(plan.job.name, plan.state.columns)
    if plan.job.by_hour:
        target.index(plan.job.name, HOUR_COLUMN)


def _carry(plan: Plan, target: SqlTarget, held: Held) -> None:
    columns = plan.state.columns
    values = ", ".join(
        f"CAST({quote(old)} AS {target.sql_type(columns[new])})" for new, old in plan.carried.items()
    )
    target.execute(
        f"INSERT INTO {target.sql_name(plan.job.name)} ({', '.join(map(quote, plan.carried))}) "
        f"SELECT {values} FROM {held.target.sql_name(held.name)} WHERE ({plan.rows.remove}) IS NOT TRUE"
    )


def _fill(plan: Plan, target: SqlTarget) -> None:
    job, pieces = plan.job, plan.rows.pieces
    schema: Mapping[str, str] = plan.schema
    names: Mapping[str, str] = plan.names
    if job.by_hour:
        schema = {HOUR if name == HOUR_COLUMN else name: kind for name, kind in schema.items()}
        names = {**names, HOUR: names[HOUR_COLUMN]}
    with track(f"Loading {job.table.name}", sum(piece.rows for piece in pieces)) as advance:
        target.import_pieces(job.name, pieces, schema, names, advance)
    if (found := target.count(job.name)) != plan.state.rows:
        raise Refused(
            f"{job.table.name} would have {found:,} rows where {plan.state.rows:,} are expected, so it is "
            "left as it was. Run `platform-data verify`."
        )
