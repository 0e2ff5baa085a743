"""What happens in an hour: people sign in and open views, jobs run, and now and then something else."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import accumulate, islice
from random import Random

from platform_data_assets.sandbox.event_types import OCCASIONAL, TENANT_EVENTS, Event, describe, details_of
from platform_data_assets.sandbox.site import ROLES, Item, Site, User, luid
from platform_data_assets.sandbox.switches import Plan

_OCCASIONAL_WEIGHTS = list(accumulate(kind.weight for kind in OCCASIONAL))
_INTERACTIONS = ("categorical-filter", "select", "render-tooltip-server", "set-parameter-value")
_JOB_FAILURES = ("The database refused the sign-in.", 'Timed out after 7200 s in query "orders".')
_LATEST = 36 * 3600


def stamp(moment: datetime, digits: int = 6) -> str:
    return f"{moment.isoformat(timespec='microseconds')[:26]}000"[: 20 + digits] + "Z"


class SiteHour:
    """The events that a site delivers in one hour. None happens after the hour's 55th minute."""

    def __init__(self, plan: Plan, site: Site, hour: datetime) -> None:
        self._plan, self._site, self._hour = plan, site, hour
        self._chance = Random(f"{plan.seed} {site.luid} {hour.isoformat()}")
        self._views = [view for view in site.views if not view.stale]
        self._trace = ""

    def events(self) -> list[Event]:
        return list(islice(self._stories(), self._plan.events_per_hour))

    def _stories(self) -> Iterator[Event]:
        chance = self._chance
        opening = [self._occasional, self._job, self._visit]  # So that a small hour still has one of each.
        while True:
            self._trace = luid(chance)
            seconds = chance.uniform(0, 35 * 60)
            if chance.random() < self._plan.late_events:
                seconds -= chance.uniform(3600, _LATEST)
            draw = chance.random()
            story = self._visit if draw < 0.25 else self._job if draw < 0.32 else self._occasional
            yield from (opening.pop() if opening else story)(self._hour + timedelta(seconds=seconds))

    def _favourite(self, count: int) -> int:
        return int(count * self._chance.random() ** 2)

    def _someone(self) -> User:
        return self._site.active_users[self._favourite(len(self._site.active_users))]

    def _event(self, name: str, moment: datetime, user: User, service: str, details: Event) -> Event:
        is_access = "login" in name or "access" in name
        event = {
            "eventType": name,
            "eventTime": stamp(moment, 3 if service == "vizportal" else 6 if service == "vizql" else 9),
            "eventCategory": "access" if is_access else "activity",
            "eventOutcome": None if is_access else "success",
            "eventVersion": "1.0",
            "actorUserId": user.id,
            "actorUserLuid": user.luid,
            "initiatingUserId": user.id,
            "initiatingUserLuid": user.luid,
            "licensingRoleName": user.role,
            "serviceName": service,
            "siteLuid": self._site.luid,
            "siteRoleId": ROLES[user.role],
            "systemAdminLevel": 0,
            "traceUuid": self._trace,
        }
        if self._hour.year >= 2026:
            event["eventProcessedTime"] = stamp(max(moment, self._hour) + timedelta(seconds=2))
        return event | details

    def _occasional(self, moment: datetime) -> Iterator[Event]:
        [kind] = self._chance.choices(OCCASIONAL, cum_weights=_OCCASIONAL_WEIGHTS)
        details = details_of(kind, self._site, self._chance)
        yield self._event(kind.name, moment, self._someone(), "vizportal", details)

    def _visit(self, moment: datetime) -> Iterator[Event]:
        chance, user, session = self._chance, self._someone(), luid(self._chance)
        if chance.random() < 0.5:
            details = {"siteName": self._site.name, "username": user.email, "ipAddress": user.address}
            yield self._event("hist_login", moment, user, "vizportal", details)
        for _ in range(chance.randint(1, 3)):
            view = self._views[self._favourite(len(self._views))]
            moment += timedelta(seconds=chance.uniform(3, 90))
            yield self._event("hist_access_view", moment, user, "vizportal", describe(view, "view"))
            vizql_session = f"{chance.getrandbits(128):032X}-0:0"
            for step in range(chance.randint(1, 4)):
                moment += timedelta(seconds=chance.uniform(2, 60) if step else chance.uniform(0.1, 1))
                endpoint = chance.choice(_INTERACTIONS) if step else "bootstrapSession"
                details = self._request(user, view, endpoint)
                details |= {"sessionId": session, "vizqlSessionId": vizql_session}
                yield self._event("vizql_http_request", moment, user, "vizql", details)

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
        is_flow = chance.random() < 0.2
        item = chance.choice(site.flows if is_flow else site.datasources)
        project = item.parent or item
        job = {
            "jobId": chance.randrange(10**9),
            "jobLuid": luid(chance),
            "jobType": "RunFlow" if is_flow else "RefreshExtracts",
            "args": f'["{item.url}", {item.id}]',
            "eventInitiatedTime": stamp(moment),
            "isRunNow": chance.random() < 0.1,
            "objLuid": item.luid,
            "objName": item.name,
            "objOwnerLuid": item.owner.luid,
            "objOwnerName": item.owner.name,
            "objRepositoryUrl": item.url,
            "objRevision": "1.2",
            "objSize": item.size,
            "objType": "Flow" if is_flow else "Datasource",
            "podName": site.pod,
            "projectLuid": project.luid,
            "projectName": project.name,
            "projectOwnerEmail": project.owner.email,
            "projectOwnerLuid": project.owner.luid,
            "scheduleLuid": _derived(project),
            "scheduleName": "Hourly",
            "siteId": site.id,
            "siteName": site.name,
            "taskId": item.id,
            "taskLuid": _derived(item),
            "timeZone": 0,
        }
        wait, work, draw = chance.uniform(1, 120), min(item.size / 30_000, 400), chance.random()
        work *= chance.uniform(0.7, 1.5)
        end = (
            "Failed"
            if draw < (0.4 if item.id == 2 else 0.04)
            else "Cancelled"
            if draw > 0.98
            else "Succeeded"
        )
        for state, after in (("Queued", 0), ("Started", wait), (end, wait + work)):
            details = job | {"eventState": state, "duration": int(work * 1000) if state == end else None}
            if state == "Failed":
                cause = chance.choice(_JOB_FAILURES)
                details |= {"eventOutcome": "internal_error", "eventOutcomeReason": cause, "notes": cause}
            yield self._event(
                "background_job", moment + timedelta(seconds=after), item.owner, "backgrounder", details
            )


def _derived(item: Item) -> str:
    return item.luid[:24] + item.luid[:23:-1]


def tenant_events(plan: Plan, tenant_id: str, sites: list[Site], hour: datetime) -> Iterator[Event]:
    """What the tenant's administrators do in an hour. Ids of users and sites are text here."""
    chance = Random(f"{plan.seed} tenant {hour.isoformat()}")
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
