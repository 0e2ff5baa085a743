"""The 22 entities of a site, as they stand at an hour."""

import json
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox._data.changes import SiteState
from platform_data_assets.sandbox._data.columns import COLUMNS, CREDENTIAL_MARKER, CREDENTIALS
from platform_data_assets.sandbox._data.rules import default_rules, group_set_of, lasting_rules, shows_tabs
from platform_data_assets.sandbox._data.site import CAPABILITIES, FOUNDED, ROLES, Item, MadeUpSite

Row = dict[str, Any]

NAMES = sorted(COLUMNS)
_TAGS = ("certified", "draft", "monthly")
_TABLES = ("orders", "customers")
_LOCKED_PROJECT, _PARENT_PROJECT, _NESTED_PROJECT = 2, 3, 4


class Entities:
    """Each public method gives the rows of the entity that it is named for, with the columns that tell."""

    def __init__(self, site: MadeUpSite, hour: datetime) -> None:
        self._site, self._hour = site, hour
        self._state = SiteState(site, hour)
        self._tick = self._state.tick
        self._touched = {"lock_version": self._tick % 100_000, "updated_at": hour}
        """Any write to a row moves these, also one that changes nothing else."""

    def users(self) -> list[Row]:
        return [
            {
                "id": user.id,
                "luid": user.luid,
                "system_user_id": user.system_id,
                "site_role_id": ROLES[user.role],
                "system_admin_auto": False,
                "login_at": user.last_sign_in(self._hour),
            }
            | ({} if user.idle else self._touched)
            for user in self._state.users
        ]

    def system_users(self) -> list[Row]:
        rows = [
            {
                "id": user.system_id,
                "name": user.email.title() if user.number % 7 == 3 else user.email,
                "email": user.email,
                "friendly_name": user.name,
                "admin_level": 0,
                "failed_login_attempts": 0,
            }
            for user in self._state.users
        ]
        rows[0] |= self._touched | {"failed_login_attempts": self._tick % 3, "last_failed_login": self._hour}
        return rows

    def groups(self) -> list[Row]:
        rows = [
            {"id": group.id, "luid": group.luid, "name": group.name, "system": group.id == 1}
            for group in self._site.groups
        ]
        rows[1] |= {"last_synchronized": self._hour, "updated_at": self._hour}
        return rows

    def group_users(self) -> list[Row]:
        members = [(user.id * 10 + 5, 1, user) for user in self._state.users]
        members += [(user.id * 10 + 6, 2 + user.id % 2, user) for user in self._site.users if user.id % 3]
        members += [(number, 4, user) for number, user in self._state.contractors.items()]
        return [{"id": number, "group_id": group, "user_id": user.id} for number, group, user in members]

    def next_gen_permissions(self) -> list[Row]:
        return [rule.row() for rule in (*self._state.rules.values(), *lasting_rules(self._site))]

    def default_permissions(self) -> list[Row]:
        """Only the REST API tells these, and the group sets."""
        return [rule.row() for rule in default_rules(self._site)]

    def group_sets(self) -> list[Row]:
        return [group_set_of(self._site)._asdict()]

    def capabilities(self) -> list[Row]:
        return [
            {"id": number, "name": name, "display_name": label, "display_order": number}
            for name, (number, label) in CAPABILITIES.items()
        ]

    def projects(self) -> list[Row]:
        return [
            content_row(project)
            | {
                "lower_name": project.name.lower(),
                "parent_project_id": _PARENT_PROJECT if project.id == _NESTED_PROJECT else None,
                "controlled_permissions_enabled": project.id == _LOCKED_PROJECT,
                "nested_projects_permissions_included": False,
            }
            for project in self._site.projects
        ]

    def workbooks(self) -> list[Row]:
        rows = [
            published_row(book)
            | {"view_count": 1 if book in self._state.drafts else 1 + book.id % 3}
            | {"display_tabs": shows_tabs(book), "is_private": False, "is_deleted": False}
            for book in (*self._site.workbooks, *self._state.drafts)
        ]
        rows[0] |= self._refreshed(self._site.workbooks[0])
        rows[-1]["is_deleted"] = True
        return rows

    def views(self) -> list[Row]:
        sheets = [
            replace(book, luid=self._site.luid_of(f"view {book.id}"), name="Sheet 1", parent=book)
            for book in self._state.drafts
        ]
        return [
            content_row(view)
            | {"repository_url": view.url, "workbook_id": _parent_id(view), "sheettype": "dashboard"}
            | {"is_deleted": view is sheets[-1]}
            for view in (*self._site.views, *sheets)
        ]

    def datasources(self) -> list[Row]:
        """The published ones, and one embedded in every other workbook."""
        site = self._site
        rows = [published_row(item) | {"is_certified": item.id % 2 == 1} for item in site.datasources]
        rows[0] |= self._refreshed(site.datasources[0])
        embedded = [
            published_row(book)
            | {"id": 100_000 + book.id, "luid": site.luid_of(f"embedded {book.id}"), "is_certified": False}
            | {"name": "Sheet1 (orders)", "parent_workbook_id": book.id}
            for book in site.workbooks[::2]
        ]
        return [row | {"db_class": "postgres", "db_name": "warehouse"} for row in rows + embedded]

    def flows(self) -> list[Row]:
        flows = self._site.flows
        binned = replace(
            flows[0], id=len(flows) + 1, luid=self._site.luid_of("binned flow"), name="Old Clean-up"
        )
        return [
            content_row(flow)
            | {"project_id": _parent_id(flow), "size": flow.size, "is_deleted": flow is binned}
            for flow in (*flows, binned)
        ]

    def _refreshed(self, item: Item) -> Row:
        """Of an item whose extract is refreshed every hour."""
        return self._touched | {
            "refreshable_extracts": True,
            "extracts_refreshed_at": self._hour,
            "data_id": self._site.luid_of(f"{item.luid} {self._tick}"),
            "size": item.size + self._tick % 1000,
        }

    def projects_contents(self) -> list[Row]:
        site = self._site
        kinds = {
            "workbook": [*site.workbooks, self._state.drafts[0]],
            "datasource": site.datasources,
            "flow": site.flows,
        }
        rows: list[tuple[int, int | None, int, str]] = [(1, _PARENT_PROJECT, _NESTED_PROJECT, "project")]
        for n, (kind, items) in enumerate(kinds.items()):
            rows += [(item.id * 10 + n, _parent_id(item), item.id, kind) for item in items]
        columns = ("id", "project_id", "content_id", "content_type")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def data_connections(self) -> list[Row]:
        return [
            {
                "id": source["id"],
                "datasource_id": source["id"],
                "owner_type": "Workbook" if "parent_workbook_id" in source else "Datasource",
                "owner_id": source.get("parent_workbook_id", source["id"]),
                "dbclass": "postgres",
                "dbname": "warehouse",
                "server": "warehouse.example.com",
                "port": 5432,
                "username": "reporting",
                "password": True,
            }
            for source in self.datasources()
        ]

    def published_connections(self) -> list[Row]:
        owner = self._site.users[0].id
        return [
            {"id": n, "name": f"Warehouse {n}", "project_id": n, "owner_id": owner, "activated": True}
            for n in (1, 2)
        ]

    def published_connection_revisions(self) -> list[Row]:
        properties = json.dumps({"server": "warehouse.example.com"})
        return [
            {"id": n, "published_connection_id": n, "version_number": 1, "revisable_properties": properties}
            for n in (1, 2)
        ]

    def published_connection_tables(self) -> list[Row]:
        return [{"id": n, "published_connection_id": n, "name": name} for n, name in enumerate(_TABLES, 1)]

    def published_connection_revision_tables(self) -> list[Row]:
        return [
            {
                "id": n,
                "revision_id": n,
                "published_connection_table_luid": self._site.luid_of(f"published_connection_tables {n}"),
                "system_properties": json.dumps({"table": name}),
            }
            for n, name in enumerate(_TABLES, 1)
        ]

    def schedules(self) -> list[Row]:
        today = self._hour.replace(hour=0)
        return [
            {"id": 1, "name": "Hourly", "active": True, "run_next_at": self._hour + HOUR} | self._touched,
            {"id": 2, "name": "Nightly", "active": True, "run_next_at": today + timedelta(days=1)},
        ]

    def subscriptions(self) -> list[Row]:
        return [
            {"id": user.id, "user_id": user.id, "creator_id": user.id, "subject": view.name}
            | {"target_type": "View", "target_id": view.id}
            | {"schedule_id": 2, "last_sent": self._hour.replace(hour=0)}
            for user, view in zip(self._site.users[::3], self._site.views, strict=False)
        ]

    def tags(self) -> list[Row]:
        return [{"id": n, "name": name} for n, name in enumerate(_TAGS, 1)]

    def taggings(self) -> list[Row]:
        return [
            {"id": book.id, "tag_id": 1 + book.id % 3, "taggable_id": book.id, "taggable_type": "Workbook"}
            | {"user_id": book.owner.id}
            for book in self._site.workbooks
        ]

    def tasks(self) -> list[Row]:
        site = self._site
        kinds = [("RefreshExtractTask", "Datasource", site.datasources), ("RunFlowTask", "Flow", site.flows)]
        return [
            {
                "id": site.task_id(item),
                "type": task,
                "obj_id": item.id,
                "obj_type": kind,
                "schedule_id": 1,
                "active": True,
                "creator_id": item.owner.id,
                "consecutive_failure_count": self._tick % 3 if item.id == 2 else 0,
                "run_count": self._tick % 100_000,
                "historical_run_time": 60 + self._tick % 7,
                "historical_queue_time": self._tick % 11,
                "last_success_completed_at": self._hour,
                "updated_at": self._hour,
            }
            for task, kind, items in kinds
            for item in items
        ]


def rows_of(entity: str, site: MadeUpSite, hour: datetime) -> list[Row]:
    """With every column of the entity."""
    columns = COLUMNS.get(entity, {})
    usual: Row = {"site_id": site.id, "site_luid": site.luid, "lock_version": 0}
    usual |= {"created_at": FOUNDED, "updated_at": FOUNDED, "state": 0 if entity == "tasks" else "active"}
    for name in CREDENTIALS.get(entity, ()):
        marker = f"{CREDENTIAL_MARKER}:{entity}.{name}"
        usual[name] = json.dumps({"password": marker}) if columns[name] == "json" else marker
    blank = {name: usual.get(name) for name in columns}
    rows = [blank | row for row in site.retold(entity, hour, getattr(Entities(site, hour), entity)())]
    if "luid" in columns:
        for row in rows:
            row["luid"] = row["luid"] or site.luid_of(f"{entity} {row['id']}")
    return rows


def content_row(item: Item) -> Row:
    return {
        "id": item.id,
        "luid": item.luid,
        "name": item.name,
        "owner_id": item.owner.id,
        "created_at": item.created_at,
        "updated_at": item.created_at + timedelta(days=0 if item.stale else 90),
    }


def published_row(item: Item) -> Row:
    """Only `projects_contents` is sure to say where a workbook or a data source is."""
    return content_row(item) | {
        "repository_url": item.url,
        "project_id": _parent_id(item) if item.id % 2 else None,
        "size": item.size,
        "revision": "1.2",
        "first_published_at": item.created_at,
    }


def _parent_id(item: Item) -> int | None:
    return item.parent.id if item.parent else None
