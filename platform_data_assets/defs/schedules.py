"""The schedules. A tick makes no request: its run finds what is new, so a failure there is a failed run."""

from collections.abc import Callable

import dagster as dg

from platform_data_assets.defs.blueprint import Blueprint, key_of
from platform_data_assets.defs.jobs import Jobs
from platform_data_assets.defs.partitions import CATCH_UP
from platform_data_assets.errors import ConfigError


def build_schedules(plan: Blueprint, jobs: Jobs) -> list[dg.ScheduleDefinition]:
    settings = plan.project.settings
    cron = settings.schedule_cron or ("20 0 * * *" if plan.partitions.daily else "20 * * * *")
    status = dg.DefaultScheduleStatus.RUNNING if settings.automation else dg.DefaultScheduleStatus.STOPPED

    def schedule(
        name: str, job: str, when: str, description: str, request: Callable[..., dg.RunRequest]
    ) -> dg.ScheduleDefinition:
        try:
            return dg.ScheduleDefinition(
                name,
                job=jobs[job],
                cron_schedule=when,
                execution_timezone="UTC",
                default_status=status,
                description=description,
                execution_fn=request,
            )
        except dg.DagsterInvalidDefinitionError:
            raise ConfigError(
                f"PLATFORM_DATA_SCHEDULE_CRON: '{when}' is no cron line, like 20 * * * *."
            ) from None

    def catch_up(context: dg.ScheduleEvaluationContext) -> dg.RunRequest:
        key = plan.partitions.last_ended(context.scheduled_execution_time)
        return dg.RunRequest(partition_key=key, tags={CATCH_UP: "true"})

    schedules = [
        schedule(
            "new_activity_logs",
            "activity_logs",
            cron,
            "Takes the partition that has just ended, and every earlier one that is behind or gained files.",
            catch_up,
        ),
        schedule(
            "daily_reference_lists",
            "reference_lists",
            "10 0 * * *",
            "Refreshes the lists of sites and users.",
            lambda context: dg.RunRequest(),
        ),
    ]
    if polled := [key_of(job.asset_key) for job in plan.project.ingestion_jobs if not job.reads_files]:
        description = "Runs the ingestion jobs that read a database or a REST API."
        schedules.append(
            schedule(
                "poll_sources",
                "ingestion",
                cron,
                description,
                lambda context: dg.RunRequest(asset_selection=polled),
            )
        )
    if "prune" in jobs:
        description = "Removes old raw files whose lines are all accounted for."
        schedules.append(
            schedule("daily_prune", "prune", "40 1 * * *", description, lambda context: dg.RunRequest())
        )
    return schedules
