"""The Dagster side: assets, jobs, schedules and sensors. No other package imports dagster."""
