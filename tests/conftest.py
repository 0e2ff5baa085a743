import logging
import os
import shutil
import signal
import tempfile
import uuid
from datetime import UTC, datetime, timedelta
from functools import cache

import botocore.session
import pytest
from hypothesis import HealthCheck, settings

from platform_data_assets import hours
from platform_data_assets._garbage_collector import collect_seldom
from platform_data_assets.config._settings.storage import AwsCredentials, S3Config
from platform_data_assets.sandbox import tenant
from platform_data_assets.sandbox.switches import TenantSpec
from platform_data_assets.storage.store import Store

CONFORMANCE_DIR = os.environ.get("PLATFORM_DATA_CONFORMANCE_DIR")

for name in [name for name in os.environ if name.startswith(("PLATFORM_DATA_", "AWS_", "DAGSTER_"))]:
    if name != "PLATFORM_DATA_CONFORMANCE_DIR":
        del os.environ[name]
os.environ.update(
    DAGSTER_DISABLE_TELEMETRY="1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="made-up-access-key",
    AWS_SECRET_ACCESS_KEY="made-up-secret-key",
    AWS_DEFAULT_REGION="us-east-1",
)

# A test run that was started in the background would ignore Ctrl-C, and so would its children.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

collect_seldom()

# Each new AWS client would otherwise parse the same description of S3 again.
botocore.session.create_loader = cache(botocore.session.create_loader)

IN_MEMORY, ROOM_NEEDED = "/dev/shm", 4 << 30


USUAL_END = datetime(2026, 6, 8, 12, tzinfo=UTC)


def _same_at_any_hour(**plan):
    """A tenant that goes by the clock has the same events at any hour, so no test passes by luck."""
    end = hours.floor_hour(plan.get("end") or hours.now())
    if abs(hours.now() - end) < timedelta(days=14):
        plan = {"delay": end - USUAL_END} | plan | {"end": plan.get("end") or end}
    return TenantSpec(**plan)


tenant.TenantSpec = _same_at_any_hour


def pytest_configure(config):
    """Temporary files stay in memory where there is room, unless TMPDIR names a place for them.

    The tests write, sync and remove small files all the time.
    """
    if "TMPDIR" in os.environ or not os.access(IN_MEMORY, os.W_OK):
        return
    if shutil.disk_usage(IN_MEMORY).free >= ROOM_NEEDED:
        os.environ["TMPDIR"] = tempfile.tempdir = IN_MEMORY


def pytest_collection_modifyitems(items):
    """The tests of Dagster's servers take minutes and mostly wait, so they start first, beside the others."""
    items.sort(key=lambda item: item.path.name not in ("test_celery.py", "test_ui.py"))


@pytest.fixture
def store(tmp_path):
    # The odd characters catch any path that reaches SQL or a glob unescaped.
    return Store.local(tmp_path / "st[o]re's")


@pytest.fixture(scope="session")
def s3_endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3_config(s3_endpoint):
    """A prefix in a new, empty bucket."""
    import boto3

    bucket = f"bucket-{uuid.uuid4().hex}"
    boto3.client("s3", endpoint_url=s3_endpoint).create_bucket(Bucket=bucket)
    return S3Config(bucket=bucket, prefix="tenants/acme/", endpoint_url=s3_endpoint, region="us-east-1")


@pytest.fixture
def s3_store(s3_config):
    from platform_data_assets.storage._backends.s3 import S3Backend

    return Store(S3Backend(s3_config, AwsCredentials()))


@pytest.fixture(params=["store", "s3_store"], ids=["local", "s3"])
def any_store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def conformance_dir():
    """Public files with known right answers, which are not part of the project."""
    from pathlib import Path

    if not CONFORMANCE_DIR:
        pytest.skip("PLATFORM_DATA_CONFORMANCE_DIR is not set")
    return Path(CONFORMANCE_DIR)
