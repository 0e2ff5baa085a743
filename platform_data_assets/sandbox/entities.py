"""The 21 entities of a site, as they stand at an hour. Columns follow Tableau Server's repository."""

from datetime import datetime, timedelta
from random import Random
from typing import Any

from platform_data_assets.sandbox.site import FOUNDED, ROLES, Item, Site, User

Row = dict[str, Any]

_CAPABILITIES = ("read", "write", "export_data", "filter")
_TAGS = ("certified", "draft", "monthly")
_TABLES = ("orders", "customers")
_HOURS_HELD = (1, 5, 24, 72)
"""How long each of the passing memberships and permissions lasts."""


class Entities:
    """Each public method gives the rows of the entity that it is named for."""

    def __init__(self, site: Site, hour: datetime) -> None:
        self._site = site
        self._tick = int(hour.timestamp()) // 3600

    def users(self) -> list[Row]:
        rows = [
            {
                "id": user.id,
                "luid": user.luid,
                "system_user_id": user.system_id,
                "site_role_id": ROLES[user.role],
                "created_at": FOUNDED + timedelta(days=user.id % 500),
            }
            for user in self._site.users
        ]
        # The last user's role changes every other hour.
        rows[-1]["site_role_id"] = ROLES["Explorer" if self._tick // 2 % 2 else "Viewer"]
        return rows

    def system_users(self) -> list[Row]:
        return [
            {"id": user.system_id, "name": user.email, "email": user.email, "friendly_name": user.name}
            for user in self._site.users
        ]

    def groups(self) -> list[Row]:
        return [
            {"id": group.id, "luid": group.luid, "name": group.name, "system": group.id == 1}
            for group in self._site.groups
        ]

    def group_users(self) -> list[Row]:
        users = self._site.users
        members = [(user.id * 10 + 1, 1, user) for user in users]
        members += [(user.id * 10 + 2, 2 + user.id % 2, user) for user in users if user.id % 3]
        members += [(number, 4, user) for number, user in self._passing("members")]
        return [{"id": number, "group_id": group, "user_id": user.id} for number, group, user in members]

    def next_gen_permissions(self) -> list[Row]:
        books = self._site.workbooks
        grants = [(book.id, book, "Group", 1 + book.id % 3) for book in books]
        grants += [(n, books[n % len(books)], "User", user.id) for n, user in self._passing("grants")]
        return [
            {
                "id": number,
                "authorizable_type": "Workbook",
                "authorizable_id": book.id,
                "grantee_type": grantee_type,
                "grantee_id": grantee,
                "capability_id": 1 + number % len(_CAPABILITIES),
                "permission": 1 if number != 1 else 1 + self._tick // 3 % 2,
            }
            for number, book, grantee_type, grantee in grants
        ]

    def _passing(self, topic: str) -> list[tuple[int, User]]:
        """Row ids and users that come and go."""
        users, held = self._site.users, []
        for slot, hours in enumerate(_HOURS_HELD):
            since = self._tick - self._tick % hours
            if among := users[slot :: len(_HOURS_HELD)]:
                held.append((since * 10 + slot, Random(f"{self._site.luid} {topic} {since}").choice(among)))
        return held

    def capabilities(self) -> list[Row]:
        return [{"id": n, "name": name} for n, name in enumerate(_CAPABILITIES, 1)]

    def projects(self) -> list[Row]:
        return [
            _content(project) | {"parent_project_id": 3 if project.id == 4 else None}
            for project in self._site.projects
        ]

    def workbooks(self) -> list[Row]:
        rows = self._published(self._site.workbooks)
        rows[0]["size"] += self._tick % 1000  # Its extract is refreshed every hour.
        return rows

    def datasources(self) -> list[Row]:
        return [row | {"is_certified": row["id"] % 2 == 1} for row in self._published(self._site.datasources)]

    def flows(self) -> list[Row]:
        return self._published(self._site.flows)

    def _published(self, items: list[Item]) -> list[Row]:
        return [_content(item) | {"project_id": _parent_id(item), "size": item.size} for item in items]

    def views(self) -> list[Row]:
        return [_content(view) | {"workbook_id": _parent_id(view)} for view in self._site.views]

    def projects_contents(self) -> list[Row]:
        site = self._site
        kinds = {"workbook": site.workbooks, "datasource": site.datasources, "flow": site.flows}
        contents = [(kind, item) for kind, items in kinds.items() for item in items]
        return [
            {"id": n, "project_id": _parent_id(item), "content_id": item.id, "content_type": kind}
            for n, (kind, item) in enumerate(contents, 1)
        ]

    def data_connections(self) -> list[Row]:
        return [
            {
                "id": source.id,
                "datasource_id": source.id,
                "dbclass": "postgres",
                "server": "warehouse.example.com",
                "port": 5432,
                "username": "reporting",
                "keychain": f"made-up-keychain-{source.luid}",
            }
            for source in self._site.datasources
        ]

    def published_connections(self) -> list[Row]:
        return [
            {"id": n, "name": f"Warehouse {n}", "project_id": n, "owner_id": self._site.users[0].id}
            for n in (1, 2)
        ]

    def published_connection_revisions(self) -> list[Row]:
        return [{"id": n, "published_connection_id": n, "revision_number": 1} for n in (1, 2)]

    def published_connection_tables(self) -> list[Row]:
        return [{"id": n, "published_connection_id": n, "name": name} for n, name in enumerate(_TABLES, 1)]

    def published_connection_revision_tables(self) -> list[Row]:
        return [
            {"id": n, "published_connection_revision_id": n, "published_connection_table_id": n}
            for n in (1, 2)
        ]

    def subscriptions(self) -> list[Row]:
        return [
            {"id": user.id, "user_id": user.id, "subject": view.name, "target_id": view.id}
            for user, view in zip(self._site.users[::3], self._site.views, strict=False)
        ]

    def tags(self) -> list[Row]:
        return [{"id": n, "name": name} for n, name in enumerate(_TAGS, 1)]

    def taggings(self) -> list[Row]:
        return [
            {"id": book.id, "tag_id": 1 + book.id % 3, "taggable_id": book.id, "taggable_type": "Workbook"}
            for book in self._site.workbooks
        ]

    def tasks(self) -> list[Row]:
        return [
            {
                "id": source.id,
                "type": "RefreshExtractTask",
                "obj_id": source.id,
                "obj_type": "Datasource",
                "consecutive_failure_count": self._tick % 3 if source.id == 2 else 0,
            }
            for source in self._site.datasources
        ]


NAMES = sorted(name for name in vars(Entities) if not name.startswith("_"))


def rows_of(entity: str, site: Site, hour: datetime) -> list[Row]:
    return [row | {"site_luid": site.luid} for row in getattr(Entities(site, hour), entity)()]


def _content(item: Item) -> Row:
    return {
        "id": item.id,
        "luid": item.luid,
        "name": item.name,
        "repository_url": item.url,
        "owner_id": item.owner.id,
        "created_at": item.created_at,
        "updated_at": item.created_at + timedelta(days=2 if item.stale else 90),
    }


def _parent_id(item: Item) -> int | None:
    return item.parent.id if item.parent else None
