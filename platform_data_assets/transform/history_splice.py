"""The versions of one site's rows, in memory, and the splicing of snapshots into them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from importlib.resources import files

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from platform_data_assets.hours import hour_start
from platform_data_assets.storage.schema import BOOL, TIMESTAMP, Schema, arrow_type, conform, union

VALIDITY: Schema = {"valid_from": TIMESTAMP, "valid_to": TIMESTAMP, "is_current": BOOL}

_END_OF_TIME = 2**40
_MICROSECONDS_AN_HOUR = 3_600_000_000
_SPLICE = files(__package__).joinpath("history.sql").read_text(encoding="utf-8")


@dataclass(frozen=True)
class Rows:
    schema: Schema
    """Without the validity columns, which the table of a history has too."""
    table: pa.Table


def splice(
    db: duckdb.DuckDBPyConnection,
    stored: Collection[Rows],
    fresh: Mapping[str, Rows],
    known_hours: Collection[str],
    ignored: Collection[str],
) -> Rows:
    """The history in which each fresh snapshot holds until the site's next known one."""
    schema = union(rows.schema for rows in [*stored, *fresh.values()])
    # Columns go by position, so that no name from the data reaches the SQL.
    aliases = {name: f"c{position}" for position, name in enumerate(schema)}

    def aliased(rows: Rows, **times: pa.Array) -> pa.Table:
        table = conform(rows.table, rows.schema, schema)
        return pa.table([*table.columns, *times.values()], names=[*aliases.values(), *times])

    delivered = pa.concat_tables(
        aliased(rows, since=pa.repeat(_number(hour), len(rows.table))) for hour, rows in fresh.items()
    )
    nothing = delivered.slice(0, 0).append_column("until", pa.array([], pa.int64()))
    versions = [
        aliased(rows, since=_to_hours(rows.table["valid_from"]), until=_to_hours(rows.table["valid_to"]))
        for rows in stored
    ]
    db.register("delivered", delivered)
    db.register("stored", pa.concat_tables([nothing, *versions]))
    db.register("spans", _spans(fresh, known_hours))
    compared = ", ".join(alias for name, alias in aliases.items() if name not in ignored)
    result = db.sql(_SPLICE.format(compared=compared, values=", ".join(aliases.values()))).to_arrow_table()
    current = pc.equal(result["until"], _END_OF_TIME)
    validity = [_to_time(result["since"]), _to_time(pc.if_else(current, None, result["until"])), current]
    values = [result[aliases[name]].cast(arrow_type(kind)) for name, kind in schema.items()]
    return Rows(schema, pa.table([*values, *validity], names=[*schema, *VALIDITY]))


def valid_before(stored: Collection[Rows], hour: str) -> Rows:
    """The rows just before an hour. Splicing them in there undoes that hour's snapshot."""
    schema, moment = union(rows.schema for rows in stored), _number(hour)
    tables = []
    for rows in stored:
        began = pc.less(_to_hours(rows.table["valid_from"]), moment)
        held = pc.and_(began, pc.greater_equal(_to_hours(rows.table["valid_to"]), moment))
        tables.append(conform(rows.table.filter(held), rows.schema, schema))
    return Rows(schema, pa.concat_tables(tables))


def _spans(fresh: Collection[str], known_hours: Collection[str]) -> pa.Table:
    starts = [(-_END_OF_TIME, False)]
    for hour in sorted({*fresh, *known_hours}):
        if hour in fresh or starts[-1][1]:
            starts.append((_number(hour), hour in fresh))
    since, is_fresh = zip(*starts, strict=True)
    return pa.table({"since": since, "until": [*since[1:], _END_OF_TIME], "fresh": is_fresh})


def _number(hour: str) -> int:
    return int(hour_start(hour).timestamp()) // 3600


def _to_hours(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.divide(times.cast(pa.int64()), _MICROSECONDS_AN_HOUR).fill_null(_END_OF_TIME)


def _to_time(hours: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.multiply(hours, _MICROSECONDS_AN_HOUR).cast(arrow_type(TIMESTAMP))
