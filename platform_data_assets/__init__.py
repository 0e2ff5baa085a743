"""Tableau Cloud activity logs and snapshots as tables you can trust."""
