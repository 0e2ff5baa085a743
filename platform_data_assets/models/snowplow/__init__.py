"""Snowplow's enriched events as the source of a model."""
