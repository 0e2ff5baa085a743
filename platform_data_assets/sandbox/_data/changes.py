"""What changes in a site from hour to hour. Its snapshots show the state, and its logs each difference."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from random import Random

from platform_data_assets.hours import HOUR
from platform_data_assets.sandbox._data.event_types import Event, describe, describe_content
from platform_data_assets.sandbox._data.rules import Rule
from platform_data_assets.sandbox._data.site import Item, MadeUpSite, User

_HOURS_HELD = (2, 6, 24, 72)
"""How long each of the passing memberships and permissions lasts."""
_DRAFT_PUBLISHED, _DRAFT_HANDED_OVER, _TEMP_JOINS = 9, 13, 7
"""Hours of the day."""


class SiteState:
    """A site after the changes at the start of an hour. Hours may be asked for in any order."""

    def __init__(self, site: MadeUpSite, hour: datetime) -> None:
        self._site, self._hour = site, hour
        self.tick = int((hour - site.delay).timestamp()) // 3600

    @cached_property
    def users(self) -> list[User]:
        """The last lasting user's role changes every other hour, and a temp stays for one day."""
        users = list(self._site.users)
        if len(users) > 1:
            users[-1] = replace(users[-1], role="Explorer" if self.tick // 2 % 2 else "Viewer")
        number = 10_000 + (self.tick - _TEMP_JOINS) // 24
        luid = self._site.luid_of(f"temp {number}")
        return [*users, User(number, 5000 + number, luid, number, "Viewer", True, "", "")]

    @cached_property
    def contractors(self) -> dict[int, User]:
        """The members of the last group, by the id of their membership."""
        return dict(self._passing("members", 0))

    @cached_property
    def rules(self) -> dict[int, Rule]:
        """Users' grants that come and go, and a group's that turns between allow and deny."""
        books = self._site.workbooks
        rules = [
            Rule(1, "Workbook", books[0], self._site.groups[2], "view_comments", self.tick // 3 % 2 == 0)
        ]
        rules += [
            Rule(number, "Workbook", books[number // 10 % len(books)], user, "export_image", True)
            for number, user in self._passing("grants", 1)
        ]
        return {rule.id: rule for rule in rules}

    @cached_property
    def drafts(self) -> tuple[Item, Item]:
        """Today's workbook, and yesterday's, which is in the recycle bin. Those before it are gone."""
        day, hour = divmod(self.tick - _DRAFT_PUBLISHED, 24)
        return self._draft(day, hour >= _DRAFT_HANDED_OVER - _DRAFT_PUBLISHED), self._draft(day - 1, True)

    def _draft(self, day: int, is_handed_over: bool) -> Item:
        site = self._site
        created = datetime.fromtimestamp((day * 24 + _DRAFT_PUBLISHED) * 3600, UTC) + site.delay
        owner = site.workbooks[0].owner if is_handed_over else site.users[0]
        name, url = f"Draft of {created:%Y-%m-%d}", f"Draft{day}"
        return Item(
            100_000 + day, site.luid_of(url), name, url, owner, site.projects[-1], created, 9000, True
        )

    def _passing(self, topic: str, shift: int) -> Iterator[tuple[int, User]]:
        """Row ids and users that come and go, no two of them in the same hour."""
        for slot, hours in enumerate(_HOURS_HELD):
            since = self.tick - (self.tick - shift - max(0, 2 * slot - 1)) % hours
            if among := self._site.users[slot :: len(_HOURS_HELD)]:
                yield since * 10 + slot, Random(f"{self._site.luid} {topic} {since}").choice(among)

    def changes(self) -> Iterator[tuple[str, Event]]:
        """The type and details of the events that lead here from the hour before."""
        before = SiteState(self._site, self._hour - HOUR)
        for old, new in zip(before.users[-2:], self.users[-2:], strict=True):
            if old.luid != new.luid:
                yield "hist_delete_user_from_site", _person(old)
                yield "hist_add_user_to_site", _person(new)
            elif old.role != new.role:
                yield "hist_update_user_site_role", _person(new)

        group = self._site.groups[-1]
        for operation, one, other in (("delete", before, self), ("add", self, before)):
            for number, user in one.contractors.items():
                if number not in other.contractors:
                    details = {"groupId": group.id, "groupLuid": group.luid, "groupOperation": operation}
                    member = {"userId": user.id, "userLuid": user.luid, "isError": False}
                    yield "add_delete_user_to_group", details | member

        for number, rule in before.rules.items():
            if number not in self.rules:
                yield "delete_permissions", rule.details()
        for number, rule in self.rules.items():
            if rule != before.rules.get(number):
                yield "update_permissions" if number in before.rules else "set_permissions", rule.details()

        earlier, draft = before.drafts[0], self.drafts[0]
        if earlier.luid != draft.luid:
            yield "hist_delete_workbook", describe(earlier, "workbook")
            yield "hist_publish_workbook", describe(draft, "workbook")
        elif earlier.owner != draft.owner:
            owners = {"oldOwnerLuid": earlier.owner.luid, "newOwnerLuid": draft.owner.luid, "isError": False}
            yield "content_owner_change", describe_content(draft) | owners


def _person(user: User) -> Event:
    return {"userLuid": user.luid, "email": user.email, "name": user.name}
