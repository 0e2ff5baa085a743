"""Readers of users' files. `read.read_tables` is the way in."""
