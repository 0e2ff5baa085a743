# A Dagster instance on several machines: PostgreSQL, and Celery workers on Redis.
# Copy this file to $DAGSTER_HOME/dagster.yaml on each machine. docs/operations.md has the steps.

storage:
  postgres:
    postgres_url:
      env: DAGSTER_POSTGRES_URL # postgresql+psycopg2://user:password@host/database

run_launcher:
  # dagster-celery's launcher, which also notices a worker whose machine is gone.
  module: platform_data_assets.defs.celery_launcher
  class: WatchfulCeleryRunLauncher
  config:
    broker:
      env: CELERY_BROKER_URL # redis://host:6379/0
    backend:
      env: CELERY_RESULT_BACKEND # the same

concurrency:
  runs:
    max_concurrent_runs: 2 # No more than the workers' processes, so that no run waits in Redis.
  pools:
    granularity: op
    default_limit: 1

run_monitoring:
  enabled: true
  start_timeout_seconds: 600
  max_runtime_seconds: 14400
  free_slots_after_run_end_seconds: 30
  poll_interval_seconds: 30

run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false

telemetry:
  enabled: false
nux:
  enabled: false
