"""The week on S3, served by MinIO on the same machine."""

import json
import os
from unittest.mock import patch

import boto3

from tests.benchmarks.measure import ISOLATED, Figure
from tests.benchmarks.pipeline import BUNDLE, ratio
from tests.services.helpers import minio

BUCKET = "benchmark"


def compare(bench):
    folder = bench.folder()
    with patch.dict(os.environ, ISOLATED), minio(folder) as endpoint:
        keys = {name.lower(): ISOLATED[name] for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")}
        client = boto3.client("s3", endpoint_url=endpoint, **keys)
        client.create_bucket(Bucket=BUCKET)
        config = folder / "storage.yaml"
        config.write_text(json.dumps({"backend": "s3", "s3": {"bucket": BUCKET, "endpoint_url": endpoint}}))

        def fetch_bundle(into):
            client.download_file(BUCKET, BUNDLE, str(into / "copy.hyper"))
            return into / "copy.hyper"

        runs = bench.run(bench.workload, flags=["--storage-config", config], fetch_bundle=fetch_bundle)
    return [
        bench.in_yardsticks("Backfill, API to Hyper", runs.backfill),
        ratio("Backfill, against local disk", runs.backfill, bench.week.backfill),
        bench.in_yardsticks("One more hour", runs.next_hour),
        ratio("One more hour, against local disk", runs.next_hour, bench.week.next_hour),
        Figure("Peak memory", max(runs.backfill.peak_mb, runs.next_hour.peak_mb), "MB"),
    ]
