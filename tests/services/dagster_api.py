"""Dagster's GraphQL API, which is what the UI itself calls."""

import httpx

from tests.services.helpers import wait_for

_RUNS = "{runsOrError {... on Runs {results {runId jobName status endTime tags {key value}}}}}"
_BACKFILLS = "{partitionBackfillsOrError {... on PartitionBackfills {results {id status}}}}"
_LAUNCH = """mutation($params: LaunchBackfillParams!) {
  launchPartitionBackfill(backfillParams: $params) {
    __typename ... on LaunchBackfillSuccess {backfillId} ... on PythonError {message}
  }
}"""
_TICKS = """query($name: String!) {
  sensorOrError(sensorSelector: {
    repositoryLocationName: "platform_data", repositoryName: "__repository__", sensorName: $name
  }) {... on Sensor {sensorState {ticks(limit: 3) {status timestamp skipReason}}}}
}"""
_FILLED = """query($path: [String!]!) {
  assetNodeOrError(assetKey: {path: $path}) {
    ... on AssetNode {partitionStats {numMaterialized numPartitions}}
  }
}"""
# One for all calls, since making a client reads every trusted certificate.
_CLIENT = httpx.Client(timeout=120, trust_env=False, limits=httpx.Limits(max_keepalive_connections=0))
ENDED = ("SUCCESS", "FAILURE", "CANCELED")


class DagsterApi:
    def __init__(self, url):
        self.url = url

    def ask(self, query, **variables):
        body = {"query": query, "variables": variables}
        answer = _CLIENT.post(f"{self.url}/graphql", json=body).json()
        assert "errors" not in answer, answer
        return next(iter(answer["data"].values()))

    def wait_until_up(self, server, log):
        """Makes no call until the server has said that the address is its own."""

        def is_up():
            assert server.poll() is None, "the server has ended"
            return self.url in log.read_text(errors="replace") and self.ask("{assetNodes {id}}")

        wait_for(is_up, "Dagster's webserver", timeout=600, every=1, ignoring=[httpx.TransportError])

    def runs(self):
        """Oldest first."""
        found = reversed(self.ask(_RUNS)["results"])
        return [run | {"tags": {tag["key"]: tag["value"] for tag in run["tags"]}} for run in found]

    def backfills(self):
        return self.ask(_BACKFILLS)["results"]

    def backfill(self, assets, partitions):
        selection = [{"path": name.split("/")} for name in assets]
        answer = self.ask(_LAUNCH, params={"assetSelection": selection, "partitionNames": partitions})
        assert "backfillId" in answer, answer

    def filled(self, asset):
        """How many partitions the UI shows as materialized, and how many it has."""
        return tuple(self.ask(_FILLED, path=asset.split("/"))["partitionStats"].values())

    def skip_reason(self, sensor, after=0):
        """Why the sensor's last tick started nothing, if it began after that time."""
        ticks = self.ask(_TICKS, name=sensor)["sensorState"]["ticks"]
        last = next((tick for tick in ticks if tick["status"] != "STARTED"), None)
        return last["skipReason"] if last and last["timestamp"] > after else None

    def settled(self, timeout=900):
        """All runs, once none is under way or to come."""

        def at_rest():
            runs = self.runs()
            if not runs or any(run["status"] not in ENDED for run in runs):
                return None
            if any(backfill["status"] == "REQUESTED" for backfill in self.backfills()):
                return None
            reason = self.skip_reason("load_after_changes", after=max(run["endTime"] or 0 for run in runs))
            return runs if reason and reason.startswith("Nothing") and runs == self.runs() else None

        return wait_for(at_rest, "Dagster to come to rest", timeout, every=2)
