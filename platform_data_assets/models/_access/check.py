"""For a SQL model with `keep_denied`: holds each of its rows, an access in the log, against the rules."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping

import pyarrow as pa

from platform_data_assets.hours import hour_name
from platform_data_assets.models._access.history import AccessHistory, moment_of
from platform_data_assets.models._access.rules import open_rules, read
from platform_data_assets.models._tables.workspace import Workspace
from platform_data_assets.storage._backends.protocol import Backend
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage._documents.document import fingerprint
from platform_data_assets.storage.sql import identifier

_QUESTIONS_AT_ONCE = 100_000
_QUESTION = "site_luid, user_luid, content_type, content_luid, capability"
_TIME = pa.timestamp("us")
_DENIALS = pa.schema(
    dict.fromkeys([*_QUESTION.split(", "), "reason", "via"], pa.string())
    | dict.fromkeys(("hour", "as_of", "next_snapshot"), _TIME)
)


class AccessCheck:
    def __init__(self, backend: Backend, views: Mapping[str, DatasetView | None]) -> None:
        self._backend, self._views = backend, views
        self._snapshots = [
            (site, entity, list(hours), list(hours.values()))
            for site, entities in sorted(AccessHistory(views).taken.items())
            for entity, hours in entities.items()
        ]
        self._departed = [view.meta.get("departed") for view in views.values() if view]

    def digest(self, day: str) -> str:
        """Of the snapshots of this day, and the one before and after it. No other has a say there."""
        marks = []
        for site, entity, hours, files in self._snapshots:
            first, last = bisect_left(hours, day), bisect_left(hours, f"{day}T24")
            if last:
                near = slice(max(first - 1, 0), last + 1)
                marks.append((site, entity, hours[near], files[near]))
        return fingerprint(marks, self._departed)

    def keep_denied(self, workspace: Workspace, table: str) -> None:
        """Leaves in `table` the rows that are denied, with the reason."""
        questions = workspace.connection.sql(
            f"SELECT DISTINCT {_QUESTION}, date_trunc('hour', event_time)::TIMESTAMP AS hour "
            f"FROM {identifier(table)} ORDER BY hour"
        ).to_arrow_table()
        denials = pa.concat_tables([_DENIALS.empty_table(), *self._denials(workspace, questions)])
        with workspace.lend("denials", denials):
            workspace.create(
                table,
                f"SELECT logged.* EXCLUDE (last_change), reason, via, as_of, next_snapshot "
                f"FROM {identifier(table)} AS logged JOIN denials USING ({_QUESTION}) "
                "WHERE hour = date_trunc('hour', event_time) AND (last_change >= as_of) IS NOT TRUE",
            )

    def _denials(self, workspace: Workspace, questions: pa.Table) -> Iterator[pa.Table]:
        for start in range(0, len(questions) if self._snapshots else 0, _QUESTIONS_AT_ONCE):
            some = questions.slice(start, _QUESTIONS_AT_ONCE)
            since, until = (hour_name(some["hour"][position].as_py()) for position in (0, -1))
            snapshots = [
                {"site": site, "entity": entity, "taken": moment_of(hour)}
                for site, entity, hours, _ in self._snapshots
                for hour in hours[max(bisect_left(hours, since) - 1, 0) : bisect_left(hours, until) + 2]
            ]
            history = AccessHistory(self._views, since)
            with (
                open_rules(self._backend, history, history.first) as rules,
                workspace.working_on(rules.connection),
            ):
                rules.connection.from_arrow(some).create("logged")
                rules.connection.from_arrow(pa.Table.from_pylist(snapshots)).create("snapshots")
                rules.run_folder("check")
                rules.run_folder("rules")
                rules.create("pairs", read("check/pairs"))
                rules.create("answers", read("answers"), "VIEW")
                yield rules.connection.sql(read("check/denials")).to_arrow_table().cast(_DENIALS)
