"""Keeps data sources on Tableau equal to a local Hyper file."""
