"""What a log pipeline has to tell its user: counts, rejects and anything that it could not read."""

from collections import Counter
from collections.abc import Collection

from platform_data_assets.report import Report
from platform_data_assets.storage.manifest import Partition
from platform_data_assets.transform.hour_builder import HourBuilder
from platform_data_assets.transform.pipeline import Pipeline
from platform_data_assets.transform.shaping import ODD_EVENT_TIME

_UNREAD, _KEPT = "files_gone", "files_kept"


def note_hour(builder: HourBuilder, partition: Partition) -> None:
    plan, report = builder.plan, builder.plan.pipeline.report
    if builder.read or (plan.old and plan.old.parts != partition.parts):
        report.add(
            plan.hour,
            files=len(builder.read),
            rows=sum(builder.rows[path] for path in builder.read),
            rejects=sum(builder.rejected[path] for path in builder.read),
            bytes=sum(part.size for part in partition.parts),
        )
    if builder.read and any(ODD_EVENT_TIME in part.schema for part in partition.parts):
        report.warn(f"Some values of eventTime are not times. They are in the column {ODD_EVENT_TIME}.")
    if unread := plan.to_read - partition.meta["files"].keys():
        report.counts[_UNREAD] += len(unread)
    if builder.carried and not plan.same_recipe:
        report.counts[_KEPT] += len(builder.carried)
    for path in builder.read & plan.old_files.keys():
        if (lines := builder.rows[path] + builder.rejected[path]) < (before := sum(plan.old_files[path][1:])):
            report.warn(f"{path} was replaced by a file of {lines:,} lines, where it had {before:,}.")


def take_over(pipeline: Pipeline, begun: Report) -> None:
    """Count another process's work as this run's. Its failures are met again, if they still hold."""
    for hour, counts in begun.changed.items():
        pipeline.report.add(hour, **counts)
    pipeline.report.counts += Counter({_KEPT: begun.counts[_KEPT]})
    for warning in begun.warnings:
        pipeline.report.warn(warning)


def conclude(pipeline: Pipeline, scope: Collection[str] | None) -> None:
    mapping, report, view = pipeline.mapping, pipeline.report, pipeline.view
    rejects_table = f"rejects.{mapping.output_filename}"
    for warning in mapping.warnings:
        report.warn(warning)
    if count := report.counts[_UNREAD]:
        report.warn(f"{count:,} raw files are pruned, gone or cut short, so this table lacks their rows.")
    if count := report.counts[_KEPT]:
        report.warn(
            f"{count:,} raw files are gone, so their rows were kept from the earlier parts. "
            "A column that those parts lack is empty in them."
        )
    if count := report.counts["rejects"]:
        report.warn(f"{count:,} line(s) rejected. The table {rejects_table} has each, with its reason.")
    elif (
        not view.rows
        and not report.counts[_UNREAD]
        and not any(each.meta.get("files") for each in view.partitions())
    ):
        report.warn("No file matches this mapping, so its output is empty.")
    if mapping.failure_threshold is None:
        return
    over = [
        (hour, each)
        for hour, each in view.summaries.items()
        if (scope is None or hour in scope)
        and 100 * each.rejects > mapping.failure_threshold * (each.rows + each.rejects)
    ]
    if over:
        hour, worst = max(over, key=lambda item: item[1].rejects)
        cause = (
            f"more than {mapping.failure_threshold:g}% of the lines are rejected "
            f"in {len(over):,} hours: {worst.rejects:,} of {worst.rows + worst.rejects:,} in {hour}. "
            f"Read {rejects_table}, then mend the mapping or raise the threshold."
        )
        report.fail(mapping.describe(["failure_threshold"], cause))
