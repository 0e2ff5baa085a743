"""Takes the changed hours of the activity log, and finds the stretches of time that they touch."""

from collections.abc import Iterator
from contextlib import ExitStack
from typing import TYPE_CHECKING, ClassVar

from platform_data_assets.config.model import EVENTS
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.models import periods, steps
from platform_data_assets.models.source import Progress, Scope, Source
from platform_data_assets.models.table import Layout
from platform_data_assets.models.tableau import log
from platform_data_assets.storage.view import DatasetView

if TYPE_CHECKING:
    from platform_data_assets.models.batch import Batch

_BATCH_ROWS = 600_000
_USER = ("site_luid", "user_luid")
_SPAN = ("start_tstamp", "end_tstamp", "engaged_time_in_s", "absolute_time_in_s")
_PLACE = ("session_id", "view_luid", "page_view_in_session_index", "page_views_in_session")
_NEEDED = ("eventTime", "eventType")
_IN_STRETCH = """EXISTS (
    FROM base_scope AS stretch
    WHERE stretch.site_luid = stored.site_luid AND stretch.user_luid = stored.user_luid
        AND stored.start_tstamp BETWEEN stretch.first_time AND stretch.last_time
)"""


class TableauSource(Source):
    """Progress is, for each delivery hour, its version and the days on which its events happened."""

    layouts: ClassVar = {
        "base": Layout(("event_id",), "event_time", "day", ("event_time", *_USER, "view_luid")),
        "page_views": Layout(("page_view_id",), "start_tstamp", "day", (*_USER, *_SPAN, *_PLACE)),
        "sessions": Layout(("session_id",), "start_tstamp", "month", (*_USER, *_SPAN, "page_views")),
        "users": Layout(_USER, "start_tstamp", "all", (*_SPAN, "page_views", "sessions")),
    }
    # This model is part of every run, and a run with nothing new writes nothing.
    logs_idle_runs = False
    _log: DatasetView | None = None

    def look(self) -> None:
        self._log = log.find_log(self.context)
        if self._log is None:
            self.context.report.notice(
                f"{self.mapping.source_table} is not in the store, so there are no new events to model. "
                "It comes from a transformer mapping that takes every event."
            )
        elif not all(
            len(name) == len("2026-06-08T14") and periods.span(name) for name in self._log.summaries
        ):
            raise PlatformDataError(f"{self._log.index.table} is not a log pipeline. Correct source.dataset.")
        elif self._log.rows and (lacking := [name for name in _NEEDED if name not in self._log.schema]):
            self.context.report.warn(
                f"{self._log.index.table} has no column '{lacking[0]}', so it is not used."
            )

    def pending(self, progress: Progress) -> Iterator[list[str]]:
        if self._log is None:
            return iter(())
        hours = self._log.summaries
        changed = [
            hour for hour, summary in hours.items() if progress.get(hour, [None])[0] != summary.version
        ]
        rows = {hour: hours[hour].rows for hour in changed}
        gone = progress.keys() - hours.keys()
        return periods.batches({*changed, *gone}, rows, self.mapping.update_cadence_days, _BATCH_ROWS)

    def stage(self, batch: "Batch", names: list[str]) -> Scope:
        self._replace_hours(batch, names)
        workspace = batch.workspace
        for name, events in (("replaced_events", f"{EVENTS}_replaced"), ("new_events", "delivered")):
            workspace.view(name, f"WITH {EVENTS} AS (FROM {events}) {steps.read('tableau/view_events')}")
        workspace.view("changed_events", "FROM new_events UNION ALL FROM replaced_events")
        workspace.view("changed_ids", "SELECT event_id FROM new_events")
        self._find_stretches(batch)
        stretches = workspace.rows("SELECT DISTINCT first_time::DATE, last_time::DATE FROM base_scope")
        return Scope(
            _IN_STRETCH,
            sorted({day for first, last in stretches for day in periods.covering(first, last)}),
            {
                "event_id": f"stored.event_id IN (SELECT event_id FROM {EVENTS}_replaced)",
                "page_view_id": batch.among("page_views_replaced", ["page_view_id"]),
                "session_id": batch.among("sessions_replaced", ["session_id"]),
            },
        )

    def _replace_hours(self, batch: "Batch", hours: list[str]) -> None:
        workspace = batch.workspace
        tables = (log.read_hours(self._log, hours) if self._log else []) or [log.no_events()]
        with ExitStack() as stack:
            queries = []
            for number, table in enumerate(tables):
                stack.enter_context(workspace.lend(f"log_{number}", table))
                queries.append(f"(WITH log AS (FROM log_{number}) {steps.read('tableau/events')})")
            workspace.create("delivered", " UNION ALL ".join(queries))
        workspace.connection.execute("ALTER TABLE delivered ALTER delivery_hour TYPE TIMESTAMP")
        if undated := workspace.values("DELETE FROM delivered WHERE event_time IS NULL")[0]:
            batch.counts["undated_events"] += undated
            self.context.report.warn("Some events have no readable eventTime, and are left out of the model.")
        workspace.connection.execute("DELETE FROM delivered WHERE event_time < getvariable('start_date')")
        batch.counts["events"] += workspace.count("delivered")

        known = [hour for hour in hours if hour in batch.progress]
        listed = ", ".join(f"TIMESTAMP '{hour}:00:00'" for hour in known)
        workspace.upsert(
            EVENTS,
            "delivered",
            batch.table(EVENTS),
            self.layouts["base"],
            f"delivery_hour IN ({listed})" if known else "false",
            [day for hour in known for day in batch.progress.pop(hour)[1]],
        )
        days = dict(
            workspace.rows(
                "SELECT strftime(delivery_hour, '%Y-%m-%dT%H'), list(day::TEXT ORDER BY day) "
                "FROM (SELECT DISTINCT delivery_hour, event_time::DATE AS day FROM delivered) GROUP BY ALL"
            )
        )
        for hour in hours:
            if self._log and hour in self._log.summaries:
                batch.progress[hour] = [self._log.summaries[hour].version, days.get(hour, [])]

    def _find_stretches(self, batch: "Batch") -> None:
        """Read days around the changes, and then more, until no stretch could reach an unread one."""
        workspace, events, margin = batch.workspace, batch.table(EVENTS), self.mapping.max_session_days
        changed = workspace.values("SELECT DISTINCT event_time::DATE FROM changed_events")
        # One day more than the least, since a stretch often begins on the day before.
        days = events.names & {
            name for day in changed for name in periods.covering(day, day, "day", margin + 1)
        }
        while True:
            workspace.view(EVENTS, workspace.stored(events, days))
            users = "SEMI JOIN changed_events USING (site_luid, user_luid)"
            workspace.create("nearby_events", f"FROM ({steps.read('tableau/view_events')}) {users}")
            workspace.create("base_scope", steps.read("tableau/scope"))
            stretches = workspace.rows("SELECT DISTINCT first_time::DATE, last_time::DATE FROM base_scope")
            reached = {name for span in stretches for name in periods.covering(*span, margin_days=margin)}
            if events.names & reached <= days:
                return
            # Twice as far each time, so that a very long stretch takes few rounds.
            further = margin + len(days)
            days |= events.names & {
                name for span in stretches for name in periods.covering(*span, margin_days=further)
            }
