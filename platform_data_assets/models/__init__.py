"""Usage models: the incremental runner, and its modules as .sql files."""
