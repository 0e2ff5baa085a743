"""Schema drift: how a source's columns differ from those that were loaded."""

from collections.abc import Mapping

from platform_data_assets.errors import PlatformDataError


class StrictDrift(PlatformDataError):
    """The columns of a strict table changed. No table of its load is written."""


def differences(before: Mapping[str, str], after: Mapping[str, str]) -> str | None:
    """Each added, removed and retyped column, or None. The order of columns is no drift."""
    changes = [
        *(f"added '{name}' ({kind})" for name, kind in after.items() if name not in before),
        *(f"removed '{name}' ({kind})" for name, kind in before.items() if name not in after),
        *(
            f"retyped '{name}' ({kind} to {after[name]})"
            for name, kind in before.items()
            if after.get(name, kind) != kind
        ),
    ]
    return ", ".join(changes) or None
