"""Finds a project by its path or LUID, and creates what is missing."""

import re

import tableauserverclient as tsc

from platform_data_assets.errors import PlatformDataError
from platform_data_assets.load.publish.connection import Connection
from platform_data_assets.load.publish.refusals import Refused

PAGE_SIZE = 1000
_LUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def find_project(connection: Connection, path: str, *, create: bool) -> str | None:
    """The project's id. Names are compared here, since the server's filters cannot escape `, & : [ ]`."""
    projects = _list(connection)
    if _LUID.fullmatch(path):
        if not any(project.id == path.lower() for project in projects):
            raise PlatformDataError(
                f"No project that this user can see has the LUID {path}. Check `project`."
            )
        return path.lower()
    parent = None
    for name in (path or "Default").split("/"):
        child = _child(projects, parent, name)
        if child is None and not create:
            return None
        parent = child or _create(connection, parent, name)
    return parent


def _list(connection: Connection) -> list[tsc.ProjectItem]:
    options = tsc.RequestOptions(pagesize=PAGE_SIZE)
    return connection.call("list projects", lambda: list(tsc.Pager(connection.server.projects, options)))


def _child(projects: list[tsc.ProjectItem], parent: str | None, name: str) -> str | None:
    siblings = [project for project in projects if (project.parent_id or None) == parent]
    exact = [project for project in siblings if project.name == name]
    # Tableau does not let siblings differ only in case.
    found = exact or [project for project in siblings if (project.name or "").casefold() == name.casefold()]
    if len(found) > 1:
        raise PlatformDataError(f"Several projects are named '{name}'. Give `project` as a LUID.")
    return found[0].id if found else None


def _create(connection: Connection, parent: str | None, name: str) -> str | None:
    item = tsc.ProjectItem(name, parent_id=parent)
    try:
        return connection.call(
            f"create the project '{name}'", lambda: connection.server.projects.create(item)
        ).id
    except Refused as refusal:
        # After a lost reply, the resend meets the project that the first request made.
        if made := _child(_list(connection), parent, name):
            return made
        raise PlatformDataError(
            f"{refusal} Have an administrator create it and let this user publish there, or change `project`."
        ) from None
