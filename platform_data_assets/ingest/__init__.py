"""Ingestion jobs: sources, rules, rejects and targets. `run.run_job` is the way in."""
