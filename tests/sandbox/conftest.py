from contextlib import ExitStack

import httpx
import pytest

from platform_data_assets.sandbox.server import SESSION_HEADER, Sandbox
from platform_data_assets.sandbox.switches import Contract


class PlainClient:
    """Speaks the API with no retries and none of the product's code."""

    def __init__(self, sandbox, http):
        self.sandbox, self.tenant, self.http = sandbox, sandbox.tenant, http
        self.base = f"{sandbox.url}/api/v1/tenants/{self.tenant.id}"
        self.logs = f"sites/{self.tenant.sites[0].luid}/activitylog"
        self.snapshots = f"sites/{self.tenant.sites[0].luid}/snapshots"
        self.headers = {SESSION_HEADER: self.sign_in().json()["sessionToken"]}

    def sign_in(self, way="pat", token=None):
        url = f"{self.sandbox.url}/api/v1/{way}/login"
        return self.http.post(url, json={"token": token or self.sandbox.pat_secret})

    def get(self, where, **query):
        return self.http.get(f"{self.base}/{where}", params=query, headers=self.headers)

    def list(self, where=None, start=None, end=None, **query):
        start, end = start or self.tenant.start, end or self.tenant.now
        return self.get(where or self.logs, startTime=start.isoformat(), endTime=end.isoformat(), **query)

    def paths(self, *arguments, **query):
        return [file["path"] for file in self.list(*arguments, pageSize=1000, **query).json()["files"]]

    def sign(self, paths, where=None):
        return self.http.post(
            f"{self.base}/{where or self.logs}", json={"files": paths}, headers=self.headers
        )

    def link(self, path, where=None):
        return self.sign([path], where).json()["files"][0]["url"]


@pytest.fixture(scope="session")
def http():
    with httpx.Client(trust_env=False) as client:
        yield client


@pytest.fixture
def connect(http):
    with ExitStack() as stack:
        yield lambda tenant=None, **contract: PlainClient(
            stack.enter_context(Sandbox(tenant, contract=Contract(**contract))), http
        )
