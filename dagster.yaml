# A Dagster instance on one machine. Copy this file into the folder that DAGSTER_HOME names.

concurrency:
  runs:
    max_concurrent_runs: 3
  # One step at a time in each pool: `tableau_cloud_manager`, because a second sign-in may end the first,
  # and one pool for each load, model and ingestion job.
  pools:
    granularity: op
    default_limit: 1

run_monitoring:
  enabled: true
  # A run that crashed keeps its pool slot until it is marked as failed and the slot is freed.
  max_runtime_seconds: 14400
  free_slots_after_run_end_seconds: 30
  poll_interval_seconds: 30

# Only a run whose process died is tried again by itself. The next tick takes up every other failure.
run_retries:
  enabled: true
  max_retries: 2
  retry_on_asset_or_op_failure: false

retention:
  schedule:
    purge_after_days: 90
  sensor:
    purge_after_days:
      skipped: 7
      failure: 30
      success: 90

telemetry:
  enabled: false
nux:
  enabled: false
