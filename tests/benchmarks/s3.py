"""The workload on S3, served by MinIO on the same machine."""

import json
import os
import shutil
from unittest.mock import patch

import boto3

from tests.benchmarks.measure import ISOLATED, Figure
from tests.benchmarks.pipeline import BUNDLE, LATENCY, ratio
from tests.services.helpers import minio

BUCKET = "benchmark"


def _run(bench, workload, **options):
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

        runs = bench.run(workload, flags=["--storage-config", config], fetch_bundle=fetch_bundle, **options)
    shutil.rmtree(folder)
    return runs


def _peak(runs):
    return Figure("Peak memory", max(runs.backfill.peak_mb, runs.next_hour.peak_mb), "MB")


def compare(bench):
    runs = _run(bench, bench.workload)
    slow = _run(bench, bench.workload, latency=LATENCY, more_hours=False)
    return [
        bench.in_yardsticks("Backfill, API to Hyper", runs.backfill),
        ratio("Backfill, against local disk", runs.backfill, bench.week.backfill),
        bench.in_yardsticks("One more hour", runs.next_hour),
        ratio("One more hour, against local disk", runs.next_hour, bench.week.next_hour),
        ratio("Backfill with 50 ms on Tableau's requests", slow.backfill, runs.backfill),
        _peak(runs),
    ]


def ten_weeks(bench):
    one, ten = _run(bench, bench.workload), _run(bench, bench.ten_weeks)
    return [
        ratio("Backfill, against one week on S3", ten.backfill, one.backfill),
        ratio("One more hour, against one week on S3", ten.next_hour, one.next_hour),
        ratio("The same, given no window", ten.scheduled_hour, one.scheduled_hour),
        _peak(ten),
    ]
