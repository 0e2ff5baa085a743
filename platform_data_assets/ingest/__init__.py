"""Ingestion jobs: sources, rules, rejects and targets. `run.run_job` is the way in.

SQLAlchemy and httpx are imported only where a job needs them: they would double the start-up time of one
that reads files into the store.
"""
