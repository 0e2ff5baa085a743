"""The events of partitioned assets. A partition is shown as done only when none of its files is missing."""

from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import timedelta

import dagster as dg

from platform_data_assets.defs import runs
from platform_data_assets.defs.blueprint import Blueprint, key_of
from platform_data_assets.defs.metadata import Metadata
from platform_data_assets.defs.partitions import CATCH_UP, RANGE_END, RANGE_START
from platform_data_assets.defs.step import Events, Step
from platform_data_assets.errors import ConfigError
from platform_data_assets.hours import HOUR, Window, floor_hour, hour_start, now
from platform_data_assets.report import Report
from platform_data_assets.storage.ledger import Ledger

_ALWAYS_LISTED = timedelta(days=14)


class HourlyStep(Step):
    def __init__(self, context: dg.AssetExecutionContext, plan: Blueprint) -> None:
        super().__init__(context, plan)
        tags = context.run.tags
        first = tags.get(RANGE_START) or tags.get("dagster/partition")
        try:
            asked = plan.partitions.window(first, tags.get(RANGE_END, first)) if first else None
        except ConfigError as error:
            raise dg.Failure(str(error)) from None
        self.asked = frozenset(asked.hours() if asked else ())
        """The hours of the run's own partitions."""
        self.window: Window | None = None if CATCH_UP in tags else asked
        """What the stage is to take. None is whatever is new."""
        self.windows = [self.window]
        """What to list. Catching up would miss the partition of an old run that is executed again."""
        lookback = timedelta(days=plan.project.settings.lookback_days)
        if asked and not self.window and asked.start < now() - lookback:
            self.windows.append(asked)

    def hours_covered(self, report: Report, lookback: timedelta, upstream: str | None = None) -> set[str]:
        """The hours that the run speaks for. A catch-up adds the quiet ones that are not shown as done."""
        hours = {*self.asked, *report.changed}
        if self.window or not self.plan.shown:
            return hours
        span = hours if self.asked else {*hours, *self._hours_in_settings(upstream or report.name)}
        if not span:
            return hours
        end = hour_start(max(span)) + HOUR
        start = min(hour_start(min(span)), now() - lookback if self.asked else end)
        quiet = set(Window(max(start, end - _ALWAYS_LISTED), end).hours())
        quiet -= self.hours_shown_as("MATERIALIZED", report.name, quiet)
        return hours | (self.hours_shown_as("MATERIALIZED", upstream, quiet) if upstream else quiet)

    def _hours_in_settings(self, extract: str) -> Iterator[str]:
        """The whole hours from `--start-time` on. They may have been stored before the instance was there."""
        for job in self.plan.project.extractions:
            if job.start_time and extract.removeprefix("extract/") in job.kinds:
                start, end = job.start_time, floor_hour(min(job.end_time or now(), now()))
                touched = Window(start, end).hours() if start < end else ()
                yield from (hour for hour in touched if hour_start(hour) >= start)

    def hours_shown_as(self, status: str, name: str, hours: Iterable[str]) -> set[str]:
        by_key = self.plan.partitions.keys_of(hours)
        keys = runs.shown_as(self.context.instance, status, key_of(name), by_key, self.plan.partitions)
        return {hour for key in keys for hour in by_key[key]}

    def partition_events(
        self,
        report: Report,
        hours: Collection[str],
        incomplete: Collection[str],
        describe: Callable[[list[str]], Metadata],
        whole: Callable[[], Metadata],
        noteworthy: Collection[str] = (),
    ) -> Events:
        """`describe` gives the metadata of some hours, and `whole` that of the asset, for its last event.

        An incomplete hour is observed, rather than materialized, if it changed or is `noteworthy`.
        """
        key, partitions = key_of(report.name), self.plan.partitions
        is_done = self.asked.isdisjoint(incomplete) and not (report.exit_status or self.stages.fatal)
        has_output = is_done and key in self.context.selected_asset_keys
        own, changed = partitions.keys_of(self.asked), partitions.keys_of({*report.changed, *noteworthy})
        # A file that was listed in the range, but lies outside it, says nothing of the rest of its hour.
        partial = partitions.keys_of(incomplete).keys() | (changed.keys() - own if self.window else set())
        shown = (partitions.keys_of(hours).keys() - partial | changed.keys()) if self.plan.shown else set()
        # The output speaks for all of the run's own partitions at once, so those come last.
        order = sorted(shown, key=lambda name: (has_output and name in own, name))
        for name in order:
            facts = describe(list(partitions.window(name, name).hours()))
            facts |= whole() if name == order[-1] else {}
            if name in partial:
                yield dg.AssetObservation(key, partition=name, metadata=facts)
            elif has_output and name in own:
                self.context.add_asset_metadata(facts, asset_key=key, partition_key=name)
            else:
                yield dg.AssetMaterialization(key, partition=name, metadata=facts)
        if has_output:
            facts = whole() if self.plan.shown and not own else {}
            yield from self.output(report.name, facts, frozenset(hours) if self.window else None)


def hours_with_missing_files(ledger: Ledger, hours: Iterable[str]) -> set[str]:
    return {hour for hour in sorted(hours) if ledger.hour(hour).awaited}
