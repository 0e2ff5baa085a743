"""Turns raw files into datasets: log pipelines, snapshots, their history, and reference lists."""
