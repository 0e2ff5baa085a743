"""Tableau's activity log as the source of a model."""
