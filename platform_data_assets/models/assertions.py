"""The checks of a batch. Each fails when it finds a row, and they all run before anything is committed."""

from collections.abc import Sequence

from platform_data_assets.config.model import key_checks
from platform_data_assets.models import steps
from platform_data_assets.models.table import Layout
from platform_data_assets.models.workspace import Workspace
from platform_data_assets.storage.sql import identifier, literal

_NAMED_ROWS = 10

Findings = dict[str, str | None]


def key_findings(workspace: Workspace, check: str, name: str, layout: Layout) -> Findings:
    """The checks `<check>_unique` and `<check>_not_null`, on the table `name`."""
    key, table = ", ".join(map(identifier, layout.key)), identifier(name)
    required = list(dict.fromkeys([*layout.key, *layout.not_null]))
    any_null = " OR ".join(f"{identifier(column)} IS NULL" for column in required)
    which = ", ".join(f"if({identifier(column)} IS NULL, {literal(column)}, NULL)" for column in required)
    repeated = f"SELECT {key}, count(*) || ' rows' FROM {table} GROUP BY {key} HAVING count(*) > 1"
    incomplete = f"SELECT {key}, 'no ' || concat_ws(', ', {which}) FROM {table} WHERE {any_null}"
    # One pass says that all is well, as it nearly always is. Only otherwise are the rows looked for.
    counts = f"count(*), count(DISTINCT hash({key})), count(*) FILTER (NOT ({any_null}))"
    if len(set(workspace.rows(f"SELECT {counts} FROM {table}")[0])) == 1:
        return dict.fromkeys(key_checks(check))
    return {
        f"{check}_unique": _find(workspace, repeated, layout.key),
        f"{check}_not_null": _find(workspace, incomplete, layout.key),
    }


def session_findings(workspace: Workspace, name: str, session_key: str) -> Findings:
    workspace.view("checked_page_views", f"SELECT {session_key} AS session, * FROM {name}")
    found = _find(workspace, steps.read("assertions/page_views_in_session_agree"), [session_key])
    return {"page_views_in_session_agree": found}


def _find(workspace: Workspace, query: str, key: Sequence[str]) -> str | None:
    """The query gives a key, and what is wrong with it."""
    rows = workspace.rows(f"SELECT *, count(*) OVER () FROM ({query}\n) ORDER BY ALL LIMIT {_NAMED_ROWS}")
    if not rows:
        return None
    named = [
        ", ".join(f"{column}={value}" for column, value in zip(key, row, strict=False)) + f" ({row[-2]})"
        for row in rows
    ]
    more = rows[0][-1] - len(rows)
    return "; ".join(named) + (f"; and {more:,} more" if more else "")
