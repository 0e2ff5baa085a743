"""Runs on Celery workers. Named by `run_launcher` in dagster.yaml, and needs the `celery` extra."""

from typing import Any

from dagster import DagsterRun
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG

_ASKS, _SECONDS_TO_ANSWER = 3, 5


class WatchfulCeleryRunLauncher(CeleryRunLauncher):
    """A worker that is killed never reports it, so the stock launcher takes its run to be alive for ever."""

    def check_run_worker_health(self, run: DagsterRun) -> Any:
        health = super().check_run_worker_health(run)
        task = self.celery.AsyncResult(run.tags[DAGSTER_CELERY_TASK_ID_TAG])
        state, details = task.state, task.info
        if state != "STARTED" or not isinstance(details, dict):
            return health
        worker = details["hostname"]
        inspector = self.celery.control.inspect([worker], timeout=_SECONDS_TO_ANSWER)
        # Asks for the task rather than pings: a worker that was started again has the same name.
        if any(task.id in (inspector.query_task(task.id) or {}).get(worker, ()) for _ in range(_ASKS)):
            return health
        return type(health)(type(health.status).NOT_FOUND, f"The worker {worker} no longer runs it.")
