"""What happens in an hour: people sign in and open views, jobs run, and now and then something else."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate, islice
from random import Random

from platform_data_assets.sandbox._data.changes import SiteState
from platform_data_assets.sandbox._data.event_types import (
    BRIDGE,
    OCCASIONAL,
    TENANT_EVENTS,
    Event,
    describe,
    details_of,
)
from platform_data_assets.sandbox._data.site import ROLES, Item, MadeUpSite, User, luid
from platform_data_assets.sandbox.switches import TenantSpec

_OCCASIONAL_WEIGHTS = list(accumulate(kind.weight for kind in OCCASIONAL))
_OPEN_TO_ALL = ("hist_access_datasource", "hist_access_summary", "hist_export_summary", "hist_send_")
"""What a Viewer may do with content. The rest is left to its owner."""
_INTERACTIONS = ("categorical-filter", "select", "render-tooltip-server", "set-parameter-value")
_JOB_FAILURES = ("The database refused the sign-in.", 'Timed out after 7200 s in query "orders".')
_JOB_STATES = (
    ("Queued", "Promoted", "Started", "Succeeded", "Failed", "Cancelled"),
    ("queued", "promoted", "started", "success", "failure", "canceled"),
    ("QUEUED", "PROMOTED", "STARTED", "SUCCEEDED", "FAILED", "CANCELLED"),
)
"""Only the stems are known, so jobs take turns at these spellings."""
_TIME_DIGITS = {"vizportal": 3, "vizqlserver": 6}
_LATEST = 36 * 3600


def stamp(moment: datetime, digits: int = 6) -> str:
    return f"{moment.isoformat(timespec='microseconds')[:26]}000"[: 20 + digits] + "Z"


class SiteHour:
    """The events that a site delivers in one hour. None happens after the hour's 55th minute."""

    def __init__(self, plan: TenantSpec, site: MadeUpSite, hour: datetime) -> None:
        self._plan, self._site, self._hour = plan, site, hour
        self._chance = Random(f"{plan.seed} {site.luid} {(hour - plan.delay).isoformat()}")
        self._views = [view for view in site.views if not view.stale]
        self._state = SiteState(site, hour)
        self._admin = site.users[0]
        self._active = [user for user in self._state.users if not user.idle]
        self._active_by_luid = {user.luid: user for user in self._active}
        self._trace = ""
        self._processed = stamp(hour + timedelta(minutes=54))

    def events(self) -> list[Event]:
        return list(islice(self._stories(), self._plan.events_per_hour))

    def _stories(self) -> Iterator[Event]:
        chance = self._chance
        # So that a small hour still has one of each, and an hour of 30 events has every change.
        opening = [self._occasional, self._changes, self._job, self._visit]
        while True:
            self._trace = luid(chance)
            seconds = chance.uniform(10, 35 * 60)
            if chance.random() < self._plan.late_events:
                seconds -= chance.uniform(3600, _LATEST)
            draw = chance.random()
            story = self._visit if draw < 0.25 else self._job if draw < 0.33 else self._occasional
            yield from (opening.pop() if opening else story)(self._hour + timedelta(seconds=seconds))

    def _favourite(self, count: int) -> int:
        return int(count * self._chance.random() ** 2)

    def _someone(self) -> User:
        return self._active[self._favourite(len(self._active))]

    def event(self, name: str, moment: datetime, user: User, service: str | None, details: Event) -> Event:
        event = {
            "eventType": name,
            "eventTime": stamp(moment, _TIME_DIGITS.get(service or "", 9)),
            "eventCategory": "access" if "login" in name or "access" in name else "activity",
            "eventOutcome": None,
            "eventVersion": "1.0",
            "actorUserId": user.id,
            "actorUserLuid": user.luid,
            "initiatingUserId": user.id,
            "initiatingUserLuid": user.luid,
            "licensingRoleName": user.role,
            "siteLuid": self._site.luid,
            "siteRoleId": ROLES[user.role],
            "systemAdminLevel": 0,
            "traceUuid": self._trace,
        }
        if service:
            event["serviceName"] = service
        if self._hour.year >= 2026:
            event["eventProcessedTime"] = self._processed
        return event | details

    def _changes(self, _: datetime) -> Iterator[Event]:
        """They come first in the hour, so that its other events and its snapshot all follow them."""
        for step, (name, details) in enumerate(self._state.changes(), 1):
            moment = self._hour + timedelta(seconds=step / 2)
            yield self.event(name, moment, self._admin, "vizportal", details)

    def _occasional(self, moment: datetime) -> Iterator[Event]:
        [kind] = self._chance.choices(OCCASIONAL, cum_weights=_OCCASIONAL_WEIGHTS)
        details, user = details_of(kind, self._site, self._chance), self._someone()
        if kind.name == "login_authentication":
            # It failed, so it may be in the name of somebody who is never there.
            user = self._chance.choice(self._state.users)
            details["username"] = user.email
        elif "ownerLuid" in details and not kind.name.startswith(_OPEN_TO_ALL):
            user = self._active_by_luid.get(details["ownerLuid"], self._admin)
        yield self.event(kind.name, moment, user, "vizportal", details)

    def _visit(self, moment: datetime) -> Iterator[Event]:
        chance, user, session = self._chance, self._someone(), luid(self._chance)
        initiator: Event = {}
        draw = chance.random()
        if draw >= 1 - self._plan.impersonations:
            user = chance.choice([each for each in self._state.users if each.role != "Unlicensed"])
            initiator = {"initiatingUserId": self._admin.id, "initiatingUserLuid": self._admin.luid}
        if draw < 0.3:
            status = chance.choice(("SUCCESS", "Success"))
            details: Event = {"status": status, "username": user.email, "sourceIp": user.address}
            yield self.event("login_authentication", moment, user, "sitesaml", details)
        if 0.1 < draw < 0.5:
            yield self.event("hist_login", moment, user, "vizportal", {"siteName": self._site.name})
        for _ in range(chance.randint(1, 3)):
            view = self._views[self._favourite(len(self._views))]
            moment += timedelta(seconds=chance.uniform(3, 90))
            details = describe(view, "view") | initiator | {"siteName": self._site.name}
            yield self.event("hist_access_view", moment, user, "vizportal", details)
            vizql_session = f"{chance.getrandbits(128):032X}-0:0"
            for step in range(chance.randint(1, 4)):
                moment += timedelta(seconds=chance.uniform(2, 60) if step else chance.uniform(0.1, 1))
                endpoint = chance.choice(_INTERACTIONS) if step else "bootstrapSession"
                details = self._request(user, view, endpoint) | initiator
                details |= {"sessionId": session, "vizqlSessionId": vizql_session}
                yield self.event("vizql_http_request", moment, user, "vizqlserver", details)

    def _request(self, user: User, view: Item, endpoint: str) -> Event:
        site, book = self._site, view.parent or view
        usual = 400 + book.size / 2000 if endpoint == "bootstrapSession" else 150
        return {
            "duration": int(usual * self._chance.lognormvariate(0, 0.5)),
            "endpointName": endpoint,
            "ipAddress": user.address,
            "method": "POST",
            "referrer": f"https://example.com/{site.content_url}",
            "requestId": f"{self._chance.getrandbits(80):020x}",
            "requestUri": f"/vizql/w/{book.url}/v/{view.name}/{endpoint}",
            "siteName": site.name,
            "siteUri": site.content_url,
            "userAgent": user.browser,
            "viewLuid": view.luid,
            "viewName": view.name,
            "viewRepoUrl": view.url,
            "workbookLuid": book.luid,
            "workbookName": book.name,
            "workbookRevision": 1 + book.id % 4,
        }

    def _job(self, moment: datetime) -> Iterator[Event]:
        chance, site = self._chance, self._site
        kind = "Flow" if chance.random() < 0.2 else "Datasource"
        item = chance.choice(site.flows if kind == "Flow" else site.datasources)
        is_bridged = kind == "Datasource" and item.id % 5 == 0
        job: Event = {
            "jobId": chance.randrange(10**9),
            "jobLuid": luid(chance),
            "jobType": "RunFlow" if kind == "Flow" else "RefreshExtracts",
            "objLuid": item.luid,
            "siteName": site.name,
            **(self._bridged() if is_bridged else self._scheduled(item, kind, moment)),
        }
        names = {"objName": item.name, "objRepositoryUrl": item.url, "objRevision": "1.2", "objType": kind}
        if not is_bridged:
            names |= _owners(item)
        queued, promoted, started, succeeded, failed, cancelled = chance.choice(_JOB_STATES)
        wait, draw, quirk = chance.uniform(1, 120), chance.random(), chance.randrange(12)
        work = min(item.size / 30_000, 400) * chance.uniform(0.7, 1.5)
        end = failed if draw < (0.4 if item.id == 2 else 0.04) else cancelled if draw > 0.98 else succeeded
        waiting = {0: [], 1: [(queued, 0.0), (promoted, wait / 2)]}.get(quirk, [(queued, 0.0)])
        for state, after in (*waiting, (started, wait), (end, wait + work)):
            details = job | {"eventState": state, "duration": int(work * 1000) if state == end else None}
            if quirk != 2 or state == started:
                details |= names
            if quirk == 3 and state == end:
                details |= {"jobLuid": job["jobLuid"].upper(), "objLuid": item.luid.upper()}
            if state == failed:
                details["notes"] = chance.choice(_JOB_FAILURES)
            name = "bridge_job" if is_bridged else "background_job"
            yield self.event(name, moment + timedelta(seconds=after), item.owner, None, details)

    def _scheduled(self, item: Item, kind: str, moment: datetime) -> Event:
        return {
            "args": f"---\n- {kind}\n- {item.id}\n- {item.name}\n",
            "eventInitiatedTime": stamp(moment),
            "isRunNow": self._chance.random() < 0.1,
            "objSize": item.size,
            "podName": self._site.pod,
            "scheduleLuid": self._site.luid_of("schedules 1"),
            "scheduleName": "Hourly",
            "siteId": self._site.id,
            "taskId": self._site.task_id(item),
            "taskLuid": self._site.luid_of(f"tasks {self._site.task_id(item)}"),
            "timeZone": 0,
        }

    def _bridged(self) -> Event:
        return BRIDGE | {
            "bridgeClientDeviceLuid": self._site.luid_of("bridge"),
            "bridgeClientOwnerLuid": self._admin.luid,
            "bridgeClientVersion": "20253.25.1021",
            "poolId": self._site.luid_of("pool"),
            "poolName": "Default Pool",
            "siteId": str(self._site.id),  # Text here, and an integer in `background_job`.
        }


def _owners(item: Item) -> Event:
    project = item.parent or item
    return {
        "objOwnerLuid": item.owner.luid,
        "objOwnerName": item.owner.name,
        "projectLuid": project.luid,
        "projectName": project.name,
        "projectOwnerEmail": project.owner.email,
        "projectOwnerLuid": project.owner.luid,
    }


def tenant_events(
    plan: TenantSpec, tenant_id: str, sites: list[MadeUpSite], hour: datetime
) -> Iterator[Event]:
    """What the tenant's administrators do in an hour. Ids of users and sites are text here."""
    chance = Random(f"{plan.seed} tenant {(hour - plan.delay).isoformat()}")
    weights = [kind.weight for kind in TENANT_EVENTS]
    for kind in chance.choices(TENANT_EVENTS, weights, k=plan.tenant_events_per_hour):
        site = chance.choice(sites)
        admin = site.users[0]
        yield {
            "eventType": kind.name,
            "eventTime": stamp(hour + timedelta(seconds=chance.uniform(0, 50 * 60)), 9),
            "eventOutcome": "success",
            "eventOutcomeReason": None,
            "initiatingSessionId": luid(chance),
            "initiatingUrl": "https://manager.example.com/",
            "initiatingUserAgent": admin.browser,
            "initiatingUserDisplayName": admin.name,
            "initiatingUserEmail": admin.email,
            "initiatingUserIpAddress": admin.address,
            "initiatingUserId": admin.luid,
            "initiatingUserRole": "CloudAdministrator",
            "podUri": f"{site.pod}.example.com",
            "siteId": site.luid,
            "siteName": site.name,
            "siteUri": site.content_url,
            "tenantId": tenant_id,
            "tenantName": "Example",
            "tenantUri": "example",
            "traceUuid": luid(chance),
        } | details_of(kind, site, chance)
