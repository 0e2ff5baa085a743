"""The people and the content of one made-up site. Logs and snapshots both describe these."""

import random
import uuid
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property, lru_cache
from typing import Any

from platform_data_assets.sandbox.switches import TenantSpec

FOUNDED = datetime(2023, 1, 9, 9, tzinfo=UTC)
ROLES = {
    "SiteAdministratorCreator": 11,
    "Creator": 10,
    "SiteAdministratorExplorer": 0,
    "ExplorerCanPublish": 2,
    "Explorer": 3,
    "Viewer": 9,
    "Unlicensed": 8,
}
"""Tableau's id of each site role, from the highest licence down."""
CAPABILITIES = {
    "read": (1, "View"),
    "write": (2, "Overwrite"),
    "filter": (3, "Filter"),
    "view_underlying_data": (4, "Download Full Data"),
    "export_image": (7, "Download Image/PDF"),
    "export_data": (8, "Download Summary Data"),
    "add_comment": (9, "Add Comments"),
    "view_comments": (10, "View Comments"),
    "delete": (13, "Delete"),
    "change_permissions": (14, "Set Permissions"),
    "export_xml": (17, "Download"),
    "change_hierarchy": (18, "Move"),
    "project_leader": (19, "Project Leader"),
    "share_view": (21, "Share Customized"),
    "connect": (32, "Connect"),
    "web_authoring": (33, "Web Edit"),
    "execute": (37, "Run Flow"),
}
"""Each one's id and label."""
_SITES = ("Sales", "Finance", "Operations", "Marketing", "Support", "Research")
_TOPICS = ("Revenue", "Pipeline", "Headcount", "Inventory", "Churn", "Budget", "Shipping", "Café Orders")
_ANGLES = ("Overview", "by Region", "Forecast", "Q&A", "Deep Dive")
_SHEETS = ("Summary", "Trend", "Details")
_PROJECTS = ("Default", "Executive", "Team Reports", "Drafts")
_GROUPS = ("All Users", "Analysts", "Managers", "Contractors")
_BROWSERS = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0",
    "Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/605.1.15 Version/18.6 Safari/605.1.15",
    "Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0",
)


def luid(chance: random.Random) -> str:
    digits = f"{chance.getrandbits(120):030x}"
    return f"{digits[:8]}-{digits[8:12]}-4{digits[12:15]}-a{digits[15:18]}-{digits[18:]}"


@lru_cache(maxsize=4096)
def _named_luid(name: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, name))


@dataclass(frozen=True)
class User:
    id: int
    """Integer ids repeat from site to site, as real ones do."""
    system_id: int
    luid: str
    number: int
    """One person has one number, and one email, in every site."""
    role: str
    idle: bool
    browser: str
    address: str

    @property
    def email(self) -> str:
        return f"user{self.number:03}@example.com"

    @property
    def name(self) -> str:
        return f"User {self.number:03}"

    def last_sign_in(self, hour: datetime) -> datetime:
        """As the lists tell it at `hour`."""
        return FOUNDED + timedelta(days=self.number % 500) if self.idle else hour


@dataclass(frozen=True)
class Item:
    """A project, group, workbook, view, data source or flow."""

    id: int
    luid: str
    name: str
    url: str
    owner: User
    parent: "Item | None"
    created_at: datetime
    size: int
    stale: bool


class MadeUpSite:
    pod = "10az"

    def __init__(self, plan: TenantSpec, index: int) -> None:
        self._plan, self.delay = plan, plan.delay
        self.id = 101 + index
        self.index = index
        self.suspended = index == plan.sites
        self.luid = luid(self._chance("site"))
        self.name = "Archive" if self.suspended else _numbered(_SITES, index)
        self.content_url = self.name.lower().replace(" ", "")

    def luid_of(self, topic: str) -> str:
        """The same for the same topic, and no other site's."""
        return _named_luid(f"{self.luid} {topic}")

    def retold(self, entity: str, hour: datetime, rows: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Where a site with a story changes an entity's rows."""
        return rows

    def _chance(self, topic: str) -> random.Random:
        return random.Random(f"{self._plan.seed} {self.index} {topic}")

    @cached_property
    def users(self) -> list[User]:
        """The lasting ones. A quarter also belong to the next site, and every fifth does nothing."""
        chance = self._chance("users")
        roles = chance.choices(list(ROLES), (0, 2, 0.4, 1, 2, 5, 0), k=self._plan.users)
        roles[9::10] = ["Unlicensed"] * len(roles[9::10])
        roles[-1], roles[0] = "Viewer", "SiteAdministratorCreator"
        first = 1 + self.index * (self._plan.users * 3 // 4)
        return [
            User(
                id=1 + n,
                system_id=5000 + first + n,
                luid=luid(chance),
                number=first + n,
                role=role,
                idle=n % 5 == 4,
                browser=chance.choice(_BROWSERS),
                address=f"203.0.113.{chance.randrange(1, 255)}",
            )
            for n, role in enumerate(roles)
        ]

    @cached_property
    def projects(self) -> list[Item]:
        return self._items("projects", list(_PROJECTS), [])

    @cached_property
    def groups(self) -> list[Item]:
        return self._items("groups", list(_GROUPS), [])

    @cached_property
    def workbooks(self) -> list[Item]:
        """Nobody opens every fourth."""
        names = tuple(f"{topic} {angle}" for angle in _ANGLES for topic in _TOPICS)
        titles = [_numbered(names, n, self.index * 3) for n in range(self._plan.workbooks)]
        return self._items("workbooks", titles, self.projects)

    @cached_property
    def views(self) -> list[Item]:
        chance = self._chance("views")
        sheets = [(book, sheet) for book in self.workbooks for sheet in _SHEETS[: 1 + book.id % 3]]
        return [
            replace(book, id=n, luid=luid(chance), name=sheet, url=f"{book.url}/sheets/{sheet}", parent=book)
            for n, (book, sheet) in enumerate(sheets, 1)
        ]

    @cached_property
    def datasources(self) -> list[Item]:
        names = [f"{_numbered(_TOPICS, n)} Data" for n in range(1 + self._plan.workbooks // 2)]
        return self._items("datasources", names, self.projects)

    @cached_property
    def flows(self) -> list[Item]:
        return self._items("flows", [f"Clean {topic}" for topic in _TOPICS[:2]], self.projects)

    def task_id(self, item: Item) -> int:
        """Of the task that refreshes a data source, or runs a flow."""
        return 2 * item.id + (item in self.flows)

    def _authors(self) -> list[User]:
        return [user for user in self.users if user.role not in ("Viewer", "Explorer", "Unlicensed")]

    def _items(self, topic: str, names: list[str], parents: list[Item]) -> list[Item]:
        chance = self._chance(topic)
        authors = self._authors()
        return [
            Item(
                id=n,
                luid=luid(chance),
                name=name,
                url="".join(letter for letter in name if letter.isascii() and letter.isalnum()),
                owner=chance.choice(authors),
                parent=chance.choice(parents) if parents else None,
                created_at=FOUNDED + timedelta(minutes=chance.randrange(600 * 24 * 60)),
                size=int(chance.lognormvariate(14, 1)),
                stale=n % 4 == 0,
            )
            for n, name in enumerate(names, 1)
        ]


def _numbered(names: tuple[str, ...], index: int, shift: int = 0) -> str:
    """The names in turn, then again with a number."""
    name, turn = names[(index + shift) % len(names)], index // len(names)
    return f"{name} {turn + 1}" if turn else name
