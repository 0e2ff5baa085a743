"""Dagster's partitions, hourly or daily, over the store's delivery hours."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, time, timedelta
from functools import cached_property

import dagster as dg

from platform_data_assets.config.dagster_settings import DagsterSettings
from platform_data_assets.errors import ConfigError
from platform_data_assets.hours import HOUR, Window, hour_start, now

RANGE_START = "dagster/asset_partition_range_start"
RANGE_END = "dagster/asset_partition_range_end"
CATCH_UP = "platform_data/catch_up"
"""The tag of a run that takes whatever is new, in any hour, as well as its own partition."""


class Partitions:
    def __init__(self, settings: DagsterSettings) -> None:
        self.daily = settings.partitions == "daily"
        self._step = timedelta(days=1) if self.daily else HOUR
        self._format = "%Y-%m-%d" if self.daily else "%Y-%m-%d-%H:00"
        self._start = datetime.combine(settings.partitions_start, time(), UTC)
        self._a_run = timedelta(days=settings.backfill_days) // self._step or None

    @cached_property
    def definition(self) -> dg.TimeWindowPartitionsDefinition:
        kind = dg.DailyPartitionsDefinition if self.daily else dg.HourlyPartitionsDefinition
        # The offset adds the partition that is still being delivered.
        return kind(start_date=self._start.strftime(self._format), timezone="UTC", end_offset=1)

    @property
    def backfill_policy(self) -> dg.BackfillPolicy:
        return dg.BackfillPolicy.multi_run(self._a_run) if self._a_run else dg.BackfillPolicy.single_run()

    def key_at(self, moment: datetime) -> str:
        return moment.astimezone(UTC).strftime(self._format)

    def last_ended(self, moment: datetime) -> str:
        return self.key_at(max(moment - self._step, self._start))

    def keys_of(self, hours: Iterable[str]) -> dict[str, list[str]]:
        """These hours by partition, in order. An hour that no partition holds is left out."""
        found: dict[str, list[str]] = {}
        present = self.key_at(now())
        for hour in sorted(hours):
            if (moment := hour_start(hour)) >= self._start and (key := self.key_at(moment)) <= present:
                found.setdefault(key, []).append(hour)
        return found

    def window(self, first: str, last: str) -> Window:
        start, end = self._time_of(first), self._time_of(last)
        if start > end:
            # Dagster would run it with no partitions, and call that a success.
            raise ConfigError(f"The range of partitions starts at {first}, after its end {last}. Swap them.")
        return Window(start, end + self._step)

    def ranges(self, keys: Iterable[str]) -> Iterator[dict[str, str]]:
        """The tags of the fewest runs that cover these partitions and no others."""
        runs: list[list[str]] = []
        for key in sorted(set(keys)):
            follows = runs and self._time_of(key) - self._time_of(runs[-1][-1]) == self._step
            if follows and len(runs[-1]) != self._a_run:
                runs[-1].append(key)
            else:
                runs.append([key])
        return ({RANGE_START: run[0], RANGE_END: run[-1]} for run in runs)

    def is_key(self, key: str) -> bool:
        """False for a key from before the setting changed between hourly and daily."""
        return len(key) == len(self.key_at(self._start))

    def _time_of(self, key: str) -> datetime:
        try:
            return datetime.strptime(key, self._format).replace(tzinfo=UTC)
        except ValueError:
            raise ConfigError(f"'{key}' is no partition. Write it like {self.key_at(self._start)}.") from None
