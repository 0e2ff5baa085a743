"""The query that gives raw events their types, pulls out their contexts, and says why a row is unreadable."""

import re
from collections.abc import Iterable

from platform_data_assets.errors import PlatformDataError
from platform_data_assets.models.snowplow import columns
from platform_data_assets.storage.schema import BIGINT, BOOL, DOUBLE, TEXT, TIMESTAMP, Schema
from platform_data_assets.storage.sql import identifier, literal

REASON, POSITION, DAY = "__reason", "__position", "__day"

_ENVELOPES = ("contexts", "derived_contexts")
_EXPECTED = {
    TIMESTAMP: "a time such as 2026-06-08 14:00:00.000",
    BIGINT: "a whole number",
    DOUBLE: "a number",
    BOOL: "true or false",
}


def plain_name(name: str) -> str:
    """Some warehouses write names in capitals. The model's own names cannot be overwritten."""
    name = re.sub(r"[\s-]+", "_", name.strip().lower())
    taken = name != "page_view_id" and (name in columns.EXTRACTED or name in columns.PLACE)
    return f"input_{name}" if taken or name.startswith("__") else name


def check_columns(label: str, names: list[str]) -> None:
    missing = [name for name in columns.REQUIRED if name not in names]
    if not (_versions(names, columns.WEB_PAGE) or {"contexts", "page_view_id"} & set(names)):
        missing.append(f"{columns.context_column(columns.WEB_PAGE)}_0_0 (or contexts, or page_view_id)")
    if missing:
        raise PlatformDataError(
            f"{label} lacks the required column{'s' * (len(missing) > 1)} {', '.join(missing)}. Export the "
            "events with a header and every column, or as enriched TSV of 131 fields."
        )
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        raise PlatformDataError(f"{label} has the column {repeated[0]} twice. Remove one.")


def conversion(raw: Schema, decimal_comma: bool) -> str:
    """A query over `raw`, which has these columns, and `source_file`, `source_row` and `POSITION`."""
    typed = {name: _typed(name, kind, decimal_comma) for name, kind in raw.items()}
    documents = [name for name in raw if _is_document(name)]
    faults = [
        (f"{typed[name]} IS NULL AND trim(raw.{name}::TEXT) <> ''", f"{name} is not {_EXPECTED[kind]}")
        for name, kind in columns.TYPES.items()
        if name in raw and kind != TEXT
    ]
    faults += [(f"NOT json_valid({typed[name]})", f"{name} is not JSON") for name in documents]
    inner = ", ".join(f"{value} AS {identifier(name)}" for name, value in typed.items())

    kept = [name for name in sorted(raw) if name != "page_view_id"]
    extracted = _extracted(list(raw))
    in_page_view = f"event_name = 'page_view' AND {extracted['page_view_id']} IS NOT NULL"
    nulls = [(f"{name} IS NULL", f"{name} is empty") for name in columns.NOT_NULL]
    nulls += [
        (f"{name} IS NULL AND {in_page_view}", f"{name} is empty in a page view")
        for name in columns.NOT_NULL_IN_PAGE_VIEWS
    ]
    # JSON is parsed only where it is known to be valid.
    outer = ", ".join(f"if({REASON} IS NULL, {value}, NULL) AS {name}" for name, value in extracted.items())
    return f"""
        SELECT {", ".join(map(identifier, kept))}, {outer}, source_file, source_row,
            (hash({", ".join(map(identifier, sorted(raw)))}) >> 1)::BIGINT AS row_key,
            collector_tstamp::DATE::TEXT AS {DAY}, {POSITION}, coalesce({REASON}, {_first(nulls)}) AS {REASON}
        FROM (
            SELECT {inner}, source_file, source_row, {POSITION}, {_first(faults)} AS {REASON} FROM raw
        ) AS typed
    """


def _first(faults: Iterable[tuple[str, str]]) -> str:
    return f"CASE {' '.join(f'WHEN {test} THEN {literal(reason)}' for test, reason in faults)} END"


def _typed(name: str, found: str, decimal_comma: bool) -> str:
    value, wanted = f"raw.{identifier(name)}", columns.TYPES.get(name, TEXT)
    if wanted == TEXT:
        # A tool that holds integers as doubles writes a colour depth of 24 as 24.0.
        text = f"regexp_replace({value}::TEXT, '\\.0$', '')" if found == DOUBLE else f"{value}::TEXT"
        return f"nullif({text}, '')"
    if wanted == TIMESTAMP:
        return f"utc_time({value if found == TIMESTAMP else f'{value}::TEXT'})"
    if found == wanted != DOUBLE:
        return value
    if wanted == BOOL:
        return f"TRY_CAST({value} AS BOOLEAN)"
    if found not in (BIGINT, DOUBLE):
        value = f"replace({value}::TEXT, ',', '.')" if decimal_comma and found == TEXT else f"{value}::TEXT"
    return f"as_{wanted}({value})"


def _is_document(name: str) -> bool:
    used = (columns.WEB_PAGE, *columns.ENRICHMENTS.values())
    return name in _ENVELOPES or _is_payload(name) or any(_versions([name], entity) for entity in used)


def _is_payload(name: str) -> bool:
    return bool(re.fullmatch(r"unstruct_event(_\w+_\d+)?", name))


def _versions(names: Iterable[str], entity: str) -> list[str]:
    """The warehouse columns of a context, the newest version first."""
    prefix = columns.context_column(entity)
    found = [name for name in names if re.fullmatch(rf"{prefix}(_\d+_\d+)?", name)]
    return sorted(found, key=lambda name: [int(n) for n in name.removeprefix(prefix).split("_")[1:]])[::-1]


def _extracted(names: list[str]) -> dict[str, str]:
    envelopes = [name for name in _ENVELOPES if name in names]
    ids = [f"first_context(typed.{name}) ->> 'id'" for name in _versions(names, columns.WEB_PAGE)]
    ids += [
        f"contexts_named(typed.{name}, '{columns.WEB_PAGE}')[1] ->> '$.data.id'" for name in envelopes[:1]
    ]
    ids += ["typed.page_view_id"] if "page_view_id" in names else []
    extracted = {"page_view_id": f"nullif(coalesce({', '.join(ids)}), '')"}
    payloads = [
        f"(typed.{name} -> '$.data.data')::TEXT" if name == "unstruct_event" else f"typed.{name}"
        for name in sorted(filter(_is_payload, names), reverse=True)
    ]
    if payloads:
        extracted["event_data"] = f"coalesce({', '.join(payloads)})"
    for flag, entity in columns.ENRICHMENTS.items():
        lists = [f"[first_context(typed.{name})]" for name in _versions(names, entity)]
        lists += [
            f"if(contains(typed.{name}, '{entity.partition('/')[2]}'), "
            f"first_of_each_version(contexts_named(typed.{name}, '{entity}')), [])"
            for name in envelopes
        ]
        if lists:
            found = f"to_json(flatten([{', '.join(lists)}]))::TEXT"
            extracted[f"{flag}_contexts"] = f"if(event_name = 'page_view', {found}, NULL)"
    return extracted
