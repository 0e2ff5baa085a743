"""The lists and the signing of Tableau Cloud Manager's API."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from urllib.parse import quote

from platform_data_assets.config.entities import REFERENCE_LISTS
from platform_data_assets.extract.failures import Unavailable
from platform_data_assets.extract.scopes import TENANT, Site
from platform_data_assets.extract.session import Session
from platform_data_assets.hours import Window, as_utc
from platform_data_assets.storage import raw_paths
from platform_data_assets.storage.raw_paths import Kind

_RESOURCES = {"activity_log": ("activitylog", "eventType"), "snapshots": ("snapshots", "entityType")}
# The API allows 7 days. This leaves room for the margins that `_list` adds.
_LONGEST_LIST = timedelta(days=6)
_SECOND = timedelta(seconds=1)
_SAFE_PAGE_SIZE = 100


class Page(NamedTuple):
    content: bytes
    items: list[dict[str, Any]]


class Forbidden(Unavailable):
    """A list was refused from its first page on, as snapshots are in the Standard edition."""


def _stamp(moment: datetime) -> str:
    return f"{as_utc(moment).isoformat()[:19]}Z"


def _address(kind: Kind, site: Site) -> str:
    resource = _RESOURCES[kind][0]
    return resource if site == TENANT else f"sites/{quote(site.luid, safe='')}/{resource}"


def _items(body: Mapping[str, Any], key: str) -> list[dict[str, Any]]:
    items = body.get(key) or []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Unavailable(f"`{key}` in the reply is not a list of objects")
    return items


class TcmClient:
    """Every method raises Unavailable once its retries are used up, and may be called from any thread."""

    def __init__(self, session: Session, page_size: int) -> None:
        self.session, self._page_size = session, page_size

    def reference(self, name: str) -> list[Page]:
        return list(self._pages(REFERENCE_LISTS[name], REFERENCE_LISTS[name], "maxResults", {}))

    def list_files(self, kind: Kind, site: Site, window: Window, types: Sequence[str] = ()) -> list[str]:
        """The paths that became available in the window, of these event types or entities, or of all."""
        paths = (
            path
            for span in window.split(_LONGEST_LIST)
            for name in types or [""]
            for path in self._list(kind, site, span, name)
            if not raw_paths.is_marker(path) and (not name or raw_paths.parse(path).type in (name, None))
        )
        return list(dict.fromkeys(paths))

    def _list(self, kind: Kind, site: Site, window: Window, type_name: str) -> Iterator[str]:
        # Either end may be exclusive. Starting a second early loses no file between two windows.
        query = {
            "startTime": _stamp(window.start - _SECOND),
            "endTime": _stamp(window.end + _SECOND if window.end.microsecond else window.end),
        }
        if type_name:
            query[_RESOURCES[kind][1]] = type_name
        for page in self._pages(_address(kind, site), "files", "pageSize", query):
            for item in page.items:
                if not isinstance(item.get("path"), str):
                    raise Unavailable("a listed file has no path")
                yield item["path"]

    def sign(self, kind: Kind, site: Site, paths: Sequence[str]) -> dict[str, str]:
        """A short-lived download address for each path that Tableau still has."""
        _, body = self.session.call("POST", _address(kind, site), json={"files": list(paths)})
        return {str(item.get("path")): str(item["url"]) for item in _items(body, "files") if item.get("url")}

    def _pages(self, path: str, key: str, size_name: str, query: dict[str, Any]) -> Iterator[Page]:
        query, content, body = self._first_page(path, size_name, query)
        seen: set[str] = set()
        while True:
            if body:
                yield Page(content, _items(body, key))
            token = body.get("nextPageToken") or body.get("pageToken")
            if not token or str(token) in seen:
                return
            seen.add(str(token))
            # A blank reply may be the end or a hiccup. Only a second one counts as the end.
            for _ in range(2):
                content, body = self.session.call("GET", path, params={**query, "pageToken": token})
                if body:
                    break

    def _first_page(
        self, path: str, size_name: str, query: dict[str, Any]
    ) -> tuple[dict[str, Any], bytes, dict[str, Any]]:
        size = self._page_size
        while True:
            sized = {**query, size_name: size}
            try:
                content, body = self.session.call("GET", path, params=sized)
            except Unavailable as failure:
                if failure.status == 403:
                    raise Forbidden(str(failure), 403) from None
                # The API does not publish its largest page size.
                if failure.status not in (400, 422) or size <= _SAFE_PAGE_SIZE:
                    raise
                size = _SAFE_PAGE_SIZE
            else:
                self._page_size = min(self._page_size, size)
                return sized, content, body
