"""Sends each failed run to the address in `failure_webhook`."""

from typing import Any

import dagster as dg
import httpx
from pydantic import SecretStr

from platform_data_assets.config import secrets
from platform_data_assets.defs.load_sensor import FOLLOW_UP
from platform_data_assets.defs.pipeline_assets import INCOMPLETE
from platform_data_assets.errors import TransientError
from platform_data_assets.extract import network


def failure_sensor(address: SecretStr, seconds: int) -> dg.SensorDefinition:
    @dg.run_failure_sensor(
        minimum_interval_seconds=min(seconds, 30),
        default_status=dg.DefaultSensorStatus.RUNNING,
        description="Posts each failed run to PLATFORM_DATA_FAILURE_WEBHOOK.",
    )
    def report_failures(context: dg.RunFailureSensorContext) -> None:
        run = context.dagster_run
        errors = [event.step_failure_data.error for event in context.get_step_failure_events()]
        # Without a store no step starts, and the cause is then on the run.
        errors = errors or [_innermost(getattr(context.failure_event.event_specific_data, "error", None))]
        causes = [error.message.split(": ", 1)[-1].strip() for error in errors if error]
        # The extract that such a run follows has named the missing files already.
        if FOLLOW_UP not in run.tags or not causes or any(INCOMPLETE not in cause for cause in causes):
            post(address, run, causes or [context.failure_event.message or "The run failed."])

    return report_failures


def _innermost(error: Any) -> Any:
    return _innermost(error.cause) if error and error.cause else error


def post(address: SecretStr, run: dg.DagsterRun, causes: list[str]) -> None:
    causes = [secrets.redact(cause) for cause in causes]
    # Slack and Teams show `text`; the other keys are for programs.
    body = {
        "text": "\n".join([f"platform-data: run {run.run_id} failed.", *causes]),
        "run_id": run.run_id,
        "job": run.job_name,
        "errors": causes,
    }
    url = secrets.resolve(address)
    try:
        target = httpx.URL(url)
        proxy, trust = network.proxy_for(target), network.tls_context(target)
        answer = httpx.post(target, json=body, timeout=20, proxy=proxy, verify=trust, trust_env=False)
        problem = None if answer.is_success else f"it answered {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = type(error).__name__
    # Raised out here, because httpx's own errors hold the address, which is a secret.
    if problem:
        raise TransientError(f"Cannot post to PLATFORM_DATA_FAILURE_WEBHOOK: {problem}. Check the address.")
