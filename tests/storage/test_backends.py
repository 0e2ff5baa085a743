"""One contract for the local disk and for S3."""

import json
import os
import subprocess
import sys
import time
from contextlib import nullcontext

import boto3
import pytest

from platform_data_assets.config._settings.storage import AwsCredentials, StorageConfig
from platform_data_assets.errors import ConfigError, StorageError
from platform_data_assets.storage._backends import local
from platform_data_assets.storage._backends.lease import Lease
from platform_data_assets.storage._backends.protocol import Busy, Conflict, NotFound
from platform_data_assets.storage._backends.s3 import S3Backend


@pytest.fixture
def backend(any_store):
    with any_store.session():
        yield any_store.backend


def test_objects_are_written_listed_and_deleted(backend):
    odd = "a/b=1/c [é]+%20'.txt"
    backend.write(odd, b"one")
    backend.write("ab/c", b"")
    (source := backend.scratch.file()).write_bytes(b"three")
    backend.put_file("a/d", source)
    assert sorted(entry[:2] for entry in backend.walk("a")) == [(odd, 3), ("a/d", 5)]
    assert backend.children("a") == (["b=1"], ["d"])
    assert (backend.read(odd), backend.local_file("a/d").read_bytes()) == (b"one", b"three")
    backend.write("a/d", b"four")
    assert backend.local_file("a/d").read_bytes() == b"four"
    backend.delete([odd, "a/never"])
    assert (backend.stat(odd), backend.children("a")) == (None, ([], ["d"]))
    with pytest.raises(NotFound):
        backend.read(odd)


@pytest.mark.parametrize("key", ["../x", "/x", "a/../../x", "a\\..\\x", "a//b", "a\0"])
def test_a_key_cannot_leave_the_store(backend, key):
    with pytest.raises(StorageError, match="would leave the store"):
        backend.write(key, b"")


def test_a_conditional_write_needs_the_current_version(backend):
    first = backend.write_if("k", b"1", None)
    second = backend.write_if("k", b"2", first)
    for stale in (None, first):
        with pytest.raises(Conflict):
            backend.write_if("k", b"3", stale)
    assert backend.read_versioned("k") == (b"2", second)


def test_a_lock_has_one_holder(backend):
    with backend.lock("x"), backend.lock("y"), pytest.raises(Busy), backend.lock("x", timeout=0):
        pass
    with backend.lock("x", timeout=0) as still_held:
        still_held()


@pytest.mark.long
def test_a_crash_releases_locks_and_leaves_no_files(any_store, request):
    backend = any_store.backend
    if isinstance(backend, S3Backend):
        config = request.getfixturevalue("s3_config").model_dump(mode="json")
        storage = {"backend": "s3", "s3": config}
    else:
        storage = {"path": backend.location}
    script = f"""
import os, pathlib
from platform_data_assets.config._settings.storage import StorageConfig
from platform_data_assets.storage.store import open_backend
backend = open_backend(StorageConfig.model_validate({storage!r}), pathlib.Path())
with backend.reading(), backend.lock("x"):
    (left := backend.scratch.file()).touch()
    print(left, flush=True)
    os._exit(0)
"""
    left = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    with backend.lock("x", timeout=0):
        assert backend.oldest_session() is None
    backend.scratch.clear()
    assert left.strip() not in map(str, backend.scratch.root.glob("*/*"))


def test_an_expired_lease_passes_on_and_its_old_holder_learns_it(s3_store):
    backend = s3_store.backend
    old, new = Lease(backend, "lease", 60), Lease(backend, "lease", 60)
    old.acquire("x", 0)
    backend.write(
        "lease", json.dumps({**json.loads(backend.read("lease")), "expires": time.time() - 1}).encode()
    )
    new.acquire("x", 0)
    with pytest.raises(Conflict):
        old.renew()
    old.release()
    new.renew()
    new.release()


def test_a_lease_that_a_fast_clock_left_passes_on(s3_store):
    backend, year = s3_store.backend, 365 * 24 * 3600
    backend.write("lease", json.dumps({"holder": "0" * 32, "expires": time.time() + year}).encode())
    lease = Lease(backend, "lease", 0.2)
    with pytest.raises(Busy):
        lease.acquire("x", 0)
    lease.acquire("x", 30)
    lease.release()


def test_a_store_has_one_tenant(any_store):
    any_store.claim("one")
    any_store.claim("one")
    with pytest.raises(StorageError, match="belongs to tenant one"):
        any_store.claim("two")


def test_a_missing_bucket_is_named(s3_config):
    backend = S3Backend(s3_config.model_copy(update={"bucket": "absent"}), AwsCredentials())
    with pytest.raises(StorageError, match=r"s3://absent/.* the bucket does not exist"):
        backend.children("extract")


def test_denied_access_names_the_permissions(s3_config, monkeypatch):
    from moto import settings

    monkeypatch.setattr(settings, "INITIAL_NO_AUTH_ACTION_COUNT", 0)
    with pytest.raises(StorageError, match=r"access is denied .*s3:ListBucket"):
        S3Backend(s3_config, AwsCredentials()).children("extract")


@pytest.mark.parametrize("provider", ["aws_default_chain", "aws_profile", "aws_secrets_manager", "static"])
def test_each_provider_signs_with_its_keys_and_token(s3_config, provider, tmp_path, monkeypatch):
    keys = {
        "AWS_ACCESS_KEY_ID": f"{provider}-id",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_SESSION_TOKEN": "token",
    }
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_config.endpoint_url)
    given = {"profile": "work", "secrets_manager": {"secret_id": s3_config.bucket}}
    if provider == "aws_secrets_manager":
        boto3.client("secretsmanager").create_secret(Name=s3_config.bucket, SecretString=json.dumps(keys))
    elif provider == "aws_profile":
        (tmp_path / "keys").write_text("[work]\n" + "".join(f"{k.lower()} = {v}\n" for k, v in keys.items()))
        monkeypatch.setenv("AWS_SHARED_CREDENTIALS_FILE", str(tmp_path / "keys"))
    else:
        prefix = "MY_" if provider == "static" else ""
        for name, value in keys.items():
            monkeypatch.setenv(prefix + name, value)
        given = dict(
            zip(["access_key", "secret_key", "session_token"], (f"env:MY_{k}" for k in keys), strict=True)
        )
    backend = S3Backend(s3_config, AwsCredentials(provider=provider, **given))
    sent = []
    backend._client.meta.events.register("before-send", lambda request, **_: sent.append(request.headers))
    backend.write("k", b"")
    assert f"Credential={provider}-id/".encode() in sent[0]["Authorization"]
    assert sent[0]["X-Amz-Security-Token"] == b"token"


def test_a_storage_file_is_read_as_it_is_written(tmp_path):
    (path := tmp_path / "storage.yaml").write_text("backend: s3\ns3: {bucket: 0123, prefix: 2026.10}")
    assert StorageConfig.read(path).s3.model_dump(include={"bucket", "prefix"}) == {
        "bucket": "0123",
        "prefix": "2026.10",
    }
    path.write_text("credentials:\n  secret_key: !hunter22 ")
    with pytest.raises(ConfigError, match=r":2: .* in quotes\.$"):
        StorageConfig.read(path)


def test_a_user_with_no_name_can_use_s3(s3_config, monkeypatch):
    def nameless():
        raise KeyError("getpwuid(): uid not found: 12345")

    monkeypatch.setattr("platform_data_assets.storage.scratch.getuser", nameless)
    backend = S3Backend(s3_config, AwsCredentials())
    backend.write("a", b"1")
    assert backend.local_file("a").read_bytes() == b"1"
    backend.scratch.clear()


@pytest.mark.parametrize(("refusals", "content"), [(2, b"new"), (3, b"old")])
def test_on_windows_a_write_waits_briefly_for_a_reader(store, monkeypatch, refusals, content):
    store.backend.write("a/b", b"old")
    replace, answers = os.replace, iter([PermissionError(13, "Access is denied")] * refusals)

    def as_on_windows(source, path):
        if refusal := next(answers, None):
            raise refusal
        replace(source, path)

    monkeypatch.setattr(local, "_WAITS_FOR_A_READER", 2)
    monkeypatch.setattr(os, "replace", as_on_windows)
    with nullcontext() if content == b"new" else pytest.raises(StorageError, match="holds the file open"):
        store.backend.write("a/b", b"new")
    assert store.backend.read("a/b") == content
