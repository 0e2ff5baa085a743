"""Names and text in SQL, the same for DuckDB, Hyper and the databases."""


def identifier(*names: str) -> str:
    return ".".join('"' + name.replace('"', '""') + '"' for name in names)


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"
