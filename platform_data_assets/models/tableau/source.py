"""Takes the changed hours of the activity log, and finds the stretches of time that they touch."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, ClassVar

from platform_data_assets.config._models.web_model import EVENTS
from platform_data_assets.errors import PlatformDataError, first_few
from platform_data_assets.models._tables import periods
from platform_data_assets.models._tables.table import ModelTable, TableLayout
from platform_data_assets.models._web_model import steps
from platform_data_assets.models._web_model.event_source import BatchTables, EventSource, Progress, Scope
from platform_data_assets.models.tableau.events import (
    LAYOUT,
    find_log,
    replace_hours,
    stored_hours,
    view_events,
)
from platform_data_assets.storage._datasets.manifest import LACKING
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage._expiry import first_kept_hour, has_expired

if TYPE_CHECKING:
    from platform_data_assets.models._tables.workspace import Workspace

# This leaves room in memory for hyperd, which works beside the model.
_BATCH_ROWS = 175_000
_USER = ("site_luid", "user_luid")
_SPAN = ("start_tstamp", "end_tstamp", "engaged_time_in_s", "absolute_time_in_s")
_PLACE = ("session_id", "view_luid", "page_view_in_session_index", "page_views_in_session")
_NEEDED = ("eventTime", "eventType")
_IN_STRETCH = """EXISTS (
    FROM base_scope AS stretch
    WHERE stretch.user_key = user_key(stored.site_luid, stored.user_luid)
        AND stored.start_tstamp BETWEEN stretch.first_time AND stretch.last_time
)"""
_UNPUBLISHED = "base_page_views"
_USER_DAYS = "base_user_days"
_LONGEST = "longest_page_view"


class TableauSource(EventSource):
    """Progress is, for each delivery hour, its version and the days on which its events happened."""

    layouts: ClassVar = {
        "base": LAYOUT,
        "page_views": TableLayout(("page_view_id",), "start_tstamp", "day", (*_USER, *_SPAN, *_PLACE)),
        "sessions": TableLayout(("session_id",), "start_tstamp", "day", (*_USER, *_SPAN, "page_views")),
        "users": TableLayout(_USER, "start_tstamp", "all", (*_SPAN, "page_views", "sessions")),
    }
    # This model is part of every run, and a run with nothing new writes nothing.
    logs_idle_runs = False
    _log: DatasetView | None = None
    _carried: Sequence[str] = ()

    def look(self) -> None:
        self._log = find_log(self.context)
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

    def news(self, progress: Progress) -> str | None:
        found = find_log(self.context)
        hours = found.summaries if found else {}
        new = [h for h, s in hours.items() if progress.get(h, [None])[0] != s.version]
        return f"{len(new):,} hour(s) of the log are new or changed" if new else None

    def pending(self, progress: Progress) -> Iterator[list[str]]:
        """An hour that the log has lost, in whole or in part, keeps the events that the model has of it."""
        hours = self._log.summaries if self._log else {}
        rows = {h: s.rows for h, s in hours.items() if progress.get(h, [None])[0] != s.version}
        had = {h for h, e in progress.items() if h != _LONGEST and e[1]}
        had = had if progress else stored_hours(self.context)
        expired = self._expired(had)
        lost = sorted(
            h for h in had - expired if h not in hours or (h in rows and LACKING in hours[h].fingerprint)
        )
        if lost:
            self.context.report.warn(
                f"{self.mapping.source_table} has lost events of {first_few(lost, 3)}. The model keeps its "
                "own copy of them. `platform-data verify --repair` brings them back from a target."
            )
        new = (rows.keys() - lost) | (expired if progress else set())
        batches = list(periods.batches(new, rows, self.mapping.update_cadence_days, _BATCH_ROWS))
        # The first batch of a rebuild replaces the model's copy, so it has to carry all of these over.
        self._carried = [] if progress else lost
        return iter([[], *batches] if self._carried else batches)

    def _expired(self, hours: Iterable[str]) -> set[str]:
        first = first_kept_hour(self.context.store)
        return {hour for hour in hours if has_expired(hour, first)}

    @property
    def recipe(self) -> object:
        return self.mapping.skip_derived.page_views

    def stage(self, batch: BatchTables, names: list[str]) -> Scope:
        workspace, events = batch.workspace, batch.table(EVENTS)
        is_first = not events.names
        replace_hours(batch, self._log, names, self._carried if batch.fresh else ())
        if is_first:
            _scope_everything(workspace, events)
        else:
            self._find_stretches(batch)
        days = _days(batch, "base_scope")
        if not is_first:
            workspace.view("nearby_events", view_events(f"({workspace.stored(events, days)})"))
        by_column = {
            "event_id": f"stored.event_id IN (SELECT event_id FROM {EVENTS}_replaced)",
            "page_view_id": batch.among("page_views_replaced", ["page_view_id"]),
            "session_id": batch.among("sessions_replaced", ["session_id"]),
        }
        return Scope(_IN_STRETCH, sorted(days), by_column)

    def stage_everything(self) -> None:
        _scope_everything(self.context.workspace, self.context.stored(EVENTS))

    def _find_stretches(self, batch: BatchTables) -> None:
        workspace, events, page_views = batch.workspace, batch.table(EVENTS), self._page_views(batch)
        workspace.view("replaced_events", view_events(f"{EVENTS}_replaced"))
        workspace.create(
            "changed_events",
            "SELECT user_view_key, event_time AS first_time, event_time AS last_time "
            "FROM (FROM delivered UNION ALL BY NAME FROM replaced_events)",
        )

        def find_views(days: set[str]) -> None:
            workspace.view("nearby_events", view_events(f"({workspace.stored(events, days)})"))
            workspace.create("changed_views", steps.read("tableau/scope/changed_views"))

        def find_stretches(days: set[str]) -> None:
            workspace.view("nearby_page_views", workspace.stored(page_views, days))
            workspace.create("base_scope", steps.read("tableau/scope/stretches"))

        idle = f"INTERVAL {self.mapping.session_idle_minutes} MINUTE"
        _widen(batch, events.names, find_views, "changed_events", "changed_views", idle)
        # A page view is stored under the day that it began, however long it went on.
        longest = f"to_microseconds({batch.progress.get(_LONGEST, 0)})"
        reach = f"(INTERVAL {self.mapping.max_session_days} DAY + {longest})"
        _widen(batch, page_views.names, find_stretches, "changed_views", "base_scope", reach)

    def _page_views(self, batch: BatchTables) -> ModelTable:
        """Later batches need the page views, even if they are not to be published."""
        return batch.table(_UNPUBLISHED if self.mapping.skip_derived.page_views else "page_views")

    def feed_users(self, batch: BatchTables) -> None:
        """Users are summed from a row for each user and day, which is far less to read than every session."""
        workspace, table = batch.workspace, batch.table(_USER_DAYS)
        workspace.create("new_user_days", steps.read("tableau/users/user_days"))
        days = " UNION ".join(
            f"SELECT start_tstamp::DATE FROM {t}" for t in ("new_user_days", "sessions_replaced")
        )
        months = sorted({day.isoformat()[:7] for day in workspace.values(days)})
        layout = TableLayout((*_USER, "start_tstamp"), "start_tstamp", "month")
        workspace.upsert(
            _USER_DAYS, "new_user_days", table, layout, f"start_tstamp::DATE IN ({days})", months
        )
        workspace.view("user_days", workspace.stored(table))

    def complete(self, batch: BatchTables, scope: Scope) -> None:
        workspace, rows = batch.workspace, "page_views_this_run"
        [longest] = workspace.values(f"SELECT max(epoch_us(end_tstamp) - epoch_us(start_tstamp)) FROM {rows}")
        batch.progress[_LONGEST] = max(batch.progress.get(_LONGEST, 0), longest or 0)
        if self.mapping.skip_derived.page_views:
            layout = self.layouts["page_views"]
            workspace.upsert(_UNPUBLISHED, rows, self._page_views(batch), layout, scope.sessions, scope.days)


def _scope_everything(workspace: "Workspace", events: ModelTable) -> None:
    workspace.view("nearby_events", view_events(f"({workspace.stored(events)})"))
    workspace.create("base_scope", steps.read("tableau/scope/everything"))


def _days(batch: BatchTables, spans: str, margin: str = "INTERVAL 0 DAY") -> set[str]:
    query = f"SELECT DISTINCT (first_time - {margin})::DATE, (last_time + {margin})::DATE FROM {spans}"
    return {day for first, last in batch.workspace.rows(query) for day in periods.covering(first, last)}


def _widen(
    batch: BatchTables, stored: set[str], find: Callable[[set[str]], None], seeds: str, found: str, reach: str
) -> None:
    """Have `find` read the days around `seeds`, then more, until what it `found` reaches no unread day."""
    days = stored & _days(batch, seeds, f"({reach} + INTERVAL 2 HOUR)")
    find(days)
    while not stored & _days(batch, found, reach) <= days:
        # Twice as far each time, so that a very long session takes few rounds.
        days |= stored & _days(batch, found, f"({reach} + INTERVAL {len(days)} DAY)")
        find(days)
