"""The demo's tenant: a busy last day with a story in it, after months that are told in a few lines."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox._data import delivery
from platform_data_assets.sandbox._data.activity import SiteHour
from platform_data_assets.sandbox._data.delivery import File
from platform_data_assets.sandbox._data.event_types import describe
from platform_data_assets.sandbox._data.site import MadeUpSite
from platform_data_assets.sandbox._data.story import Incident, StorySite
from platform_data_assets.sandbox.tenant import Tenant

STORY_HOURS = 100 * 24
"""Longer than the 90 days after which a licence or a workbook counts as unused."""
BUSY_HOURS, SNAPSHOT_EVERY = 24, 6
_DELAY = timedelta(minutes=55)
_REPORTED_DAYS = 30
"""The report shows these, so they are nearly as busy as the last."""
_SILENT_HOURS, _HEARD_HOURS = 72, 240
"""The third site is new, and its log has stopped."""


class StoryTenant(Tenant):
    def __init__(self, end: datetime) -> None:
        super().__init__(
            end=end,
            live=True,
            sites=3,
            hours=STORY_HOURS,
            events_per_hour=40,
            snapshot_hours=BUSY_HOURS,
            snapshot_every=SNAPSHOT_EVERY,
            snapshot_parts=1,
            late_events=0.01,
            late_files=0.02,
            # The story goes by the calendar.
            delay=timedelta(0),
        )
        self._end = end
        self.story = StorySite(self.plan, 1, end)
        self._silent = MadeUpSite(replace(self.plan, users=4, workbooks=2), 2)
        for site in (self.story, self._silent):
            self.sites[site.index] = self.active_sites[site.index] = self._ever_active[site.luid] = site

    def make_logs(self, site: MadeUpSite | None, hour: datetime) -> Iterable[File]:
        age = (self._end - hour) // HOUR
        is_busy = age <= BUSY_HOURS and site is not self._silent
        if not site:
            return super().make_logs(site, hour) if is_busy else []
        told = list(self._routine(site, age, hour.weekday() < 5)) if not is_busy else []
        told += self.story.incidents(hour) if site is self.story else []
        if not (told or is_busy):
            return []
        maker = SiteHour(self.plan, site, hour)
        events = maker.events() if is_busy else []
        events += [
            maker.event(name, hour + timedelta(minutes=minute), user, "vizportal", details)
            for minute, name, user, details in told
        ]
        return delivery.log_files(self.plan, delivery.site_prefix(site), site.luid, hour, events)

    def _make_snapshots(self, site: MadeUpSite | None, hour: datetime) -> Iterable[File]:
        """None is late, which would be warned of as a gap."""
        return (replace(file, available_at=hour + _DELAY) for file in super()._make_snapshots(site, hour))

    def _routine(self, site: MadeUpSite, age: int, is_workday: bool) -> Iterator[Incident]:
        """Everyone who works takes turns at the views that are in use. Few Creators ever publish."""
        day, hour = divmod(age, 24)
        if site is self._silent:
            day = age // SNAPSHOT_EVERY
            if age % SNAPSHOT_EVERY or not _SILENT_HOURS <= age <= _HEARD_HOURS:
                return
        elif hour != 12 or (day % 3 and day > _REPORTED_DAYS):
            # Each day with events costs the models time, and a few quiet ones are no gap.
            return
        is_first_day = age > STORY_HOURS - 24
        people = [user for user in site.users if not user.idle]
        views = [view for view in site.views if is_first_day or not view.stale]
        turns = len(views) if is_first_day else 9 + day % 7
        if day <= _REPORTED_DAYS and site is not self._silent:
            turns *= 10 if is_workday else 2
        for turn in range(turns):
            user, view = people[(day * 5 + turn) % len(people)], views[(day * 3 + turn) % len(views)]
            yield 50 * turn / turns, "hist_access_view", user, describe(view, "view")
        if day % 15 == 6 and site is not self._silent:
            for book in (book for book in site.workbooks if not (book.stale or book.owner.idle)):
                yield 30, "hist_publish_workbook", book.owner, describe(book, "workbook")
        if site is self.story:
            story = self.story
            reader = story.leaver if is_first_day else story.manager
            if is_first_day or day % 6 == 0:
                yield 40, "hist_access_view", reader, describe(story.sheet(story.board_pack), "view")
