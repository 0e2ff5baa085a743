"""Compares the tables and columns on Tableau with the local ones. An update can change neither."""

from dataclasses import dataclass, field

from platform_data_assets.load.publish.record import Tables

_MOST_NAMED = 8


@dataclass
class Drift:
    added: list[str] = field(default_factory=list)
    """What `on_new_column: hold` can keep back."""
    broken: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.broken)

    def __str__(self) -> str:
        changes = [*self.broken, *self.added]
        more = [f"and {len(changes) - _MOST_NAMED} more"] if len(changes) > _MOST_NAMED else []
        return "; ".join([*changes[:_MOST_NAMED], *more])


def compare(published: Tables, local: Tables) -> Drift:
    drift = Drift()
    drift.added += [f"the table {name} is new" for name in local if name not in published]
    for name, table in published.items():
        if name not in local:
            drift.broken.append(f"the table {name} is gone")
            continue
        now = local[name].columns
        drift.added += [f"{name} gained the column {column}" for column in now if column not in table.columns]
        for column, kind in table.columns.items():
            if column not in now:
                drift.broken.append(f"{name} lost the column {column}")
            elif now[column] != kind:
                drift.broken.append(f"the column {column} of {name} went from {kind} to {now[column]}")
    return drift


def as_published(published: Tables, local: Tables) -> Tables:
    """The local tables that Tableau has, with its columns in its order."""
    return {name: local[name].model_copy(update={"columns": t.columns}) for name, t in published.items()}
