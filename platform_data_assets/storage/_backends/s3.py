"""The store under a prefix of an S3 bucket."""

import hashlib
import shutil
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cached_property
from os.path import commonprefix
from pathlib import Path
from typing import Any, BinaryIO

from platform_data_assets.config._settings.storage import AwsCredentials, BucketAccess, S3Config
from platform_data_assets.errors import StorageError
from platform_data_assets.storage._backends.lease import Lease, is_live
from platform_data_assets.storage._backends.local import disk_errors
from platform_data_assets.storage._backends.protocol import (
    LOCK_TIMEOUT,
    Backend,
    Conflict,
    Entry,
    NotFound,
    check_key,
)
from platform_data_assets.storage._backends.s3_client import current_keys, make_client, translated
from platform_data_assets.storage.scratch import temporary_scratch

_SESSIONS = "state/sessions"
_KEYS_PER_DELETE = 1000
_KEYS_PER_LOOK = 200
_LARGEST_SINGLE_PUT = 16 << 20
_LOOKING_AT_SESSIONS = threading.Lock()


class S3Backend(Backend):
    clock_skew = 60.0
    parallel_requests = 16
    remote = True

    def __init__(self, config: S3Config, credentials: AwsCredentials) -> None:
        self._config, self._credentials = config, config.credentials or credentials
        self._prefix = f"{config.prefix.strip('/')}/".lstrip("/")
        self.location = f"s3://{config.bucket}/{self._prefix}".rstrip("/")
        self.scratch = temporary_scratch()
        self._copies: dict[str, tuple[str, Path]] = {}

    @cached_property
    def _client(self) -> Any:
        return make_client(self._config, self._credentials, connections=4 * self.parallel_requests)

    def client_settings(self) -> dict[str, str]:
        meta = self._client.meta
        with translated(self.location):
            region = self._config.region or self._client.head_bucket(Bucket=self._config.bucket).get(
                "BucketRegion"
            )
            keys = current_keys(self._credentials)
        own_server = (
            {} if meta.endpoint_url.endswith(".amazonaws.com") else {"AWS_ENDPOINT_URL": meta.endpoint_url}
        )
        return {"AWS_REGION": region or meta.region_name, **keys, **own_server}

    def _call(self, operation: str, key: str, **arguments: Any) -> Any:
        with translated(f"{self.location}/{key}"):
            method = getattr(self._client, operation)
            return method(Bucket=self._config.bucket, Key=self._prefix + check_key(key), **arguments)

    @contextmanager
    def open(self, key: str) -> Iterator[BinaryIO]:
        with translated(f"{self.location}/{key}"), closing(self._call("get_object", key)["Body"]) as body:
            yield body

    def write(self, key: str, content: bytes, *, durable: bool = True) -> None:
        self._call("put_object", key, Body=content)

    def put_file(self, key: str, source: Path, *, durable: bool = True) -> None:
        if source.stat().st_size <= _LARGEST_SINGLE_PUT:
            self.write(key, source.read_bytes())
        else:
            self._call("upload_file", key, Filename=str(source))
        source.unlink()

    def move(self, key: str, to: str) -> None:
        self._call("copy", to, CopySource={"Bucket": self._config.bucket, "Key": self._prefix + key})
        self.delete([key])

    def local_file(self, key: str) -> Path:
        known = self._copies.get(key)
        if known and known[1].exists() and self._call("head_object", key)["ETag"] == known[0]:
            return known[1]
        reply = self._call("get_object", key)
        with disk_errors(self.scratch.root), translated(f"{self.location}/{key}"):
            copy = self.scratch.file(Path(key).suffix)
            with closing(reply["Body"]) as body, copy.open("wb") as file:
                shutil.copyfileobj(body, file, 1 << 20)
        self._copies[key] = reply["ETag"], copy
        return copy

    def stat(self, key: str) -> Entry | None:
        try:
            reply = self._call("head_object", key)
        except NotFound:
            return None
        return Entry(key, reply["ContentLength"], reply["LastModified"].timestamp())

    def _pages(self, folder: str, **arguments: str) -> Iterator[Any]:
        prefix = f"{self._prefix}{check_key(folder)}/" if folder else self._prefix
        with translated(f"{self.location}/{folder}"):
            pages = self._client.get_paginator("list_objects_v2")
            yield from pages.paginate(Bucket=self._config.bucket, Prefix=prefix, **arguments)

    def walk(self, folder: str) -> Iterator[Entry]:
        for page in self._pages(folder):
            for item in page.get("Contents", []):
                if not item["Key"].endswith("/"):
                    yield Entry(
                        item["Key"][len(self._prefix) :], item["Size"], item["LastModified"].timestamp()
                    )

    def sizes(self, keys: Iterable[str]) -> dict[str, int]:
        """Each listing starts at the next key that is wanted, so the objects between cost nothing."""
        wanted, found = sorted(self._prefix + check_key(key) for key in keys), dict[str, int]()
        while wanted:
            with translated(self.location):
                page = self._client.list_objects_v2(
                    Bucket=self._config.bucket,
                    Prefix=commonprefix(wanted),  # noqa: RUF071
                    StartAfter=wanted[0][:-1],
                    MaxKeys=_KEYS_PER_LOOK,
                )
            listed = {item["Key"]: item["Size"] for item in page.get("Contents", [])}
            found |= {key.removeprefix(self._prefix): listed[key] for key in wanted if key in listed}
            # Past the first in any case, so that the loop ends.
            wanted = [key for key in wanted[1:] if key > max(listed)] if page["IsTruncated"] else []
        return found

    def children(self, folder: str) -> tuple[list[str], list[str]]:
        pages = list(self._pages(folder, Delimiter="/"))
        folders = [item["Prefix"].split("/")[-2] for page in pages for item in page.get("CommonPrefixes", [])]
        files = [item["Key"].split("/")[-1] for page in pages for item in page.get("Contents", [])]
        return folders, [name for name in files if name]

    def delete(self, keys: Iterable[str]) -> None:
        objects = [{"Key": self._prefix + check_key(key)} for key in keys]
        for start in range(0, len(objects), _KEYS_PER_DELETE):
            batch = {"Objects": objects[start : start + _KEYS_PER_DELETE], "Quiet": True}
            with translated(self.location):
                reply = self._client.delete_objects(Bucket=self._config.bucket, Delete=batch)
            if refused := reply.get("Errors"):
                raise StorageError(
                    f"Cannot delete {refused[0]['Key']} from {self.location}: {refused[0]['Code']}. "
                    "Check that the credentials allow s3:DeleteObject."
                )

    def read_versioned(self, key: str) -> tuple[bytes, str] | None:
        try:
            reply = self._call("get_object", key)
        except NotFound:
            return None
        with translated(f"{self.location}/{key}"):
            return reply["Body"].read(), reply["ETag"]

    def write_if(self, key: str, content: bytes, version: str | None) -> str:
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        try:
            return str(self._call("put_object", key, Body=content, **condition)["ETag"])
        except (Conflict, NotFound):
            # After a lost reply the client sends the write again, and loses against itself.
            current = self.read_versioned(key)
            if current and current[0] == content:
                return current[1]
            raise Conflict(f"Another run changed {self.location}/{key}.") from None

    @contextmanager
    def lock(self, name: str, timeout: float = LOCK_TIMEOUT) -> Iterator[Callable[[], None]]:
        key = f"state/locks/{hashlib.sha256(name.encode()).hexdigest()[:24]}"
        lease = Lease(self, key, self._config.lease_seconds)
        lease.acquire(name, timeout)
        try:
            yield lease.renew
        finally:
            lease.release()

    @contextmanager
    def reading(self) -> Iterator[None]:
        lease = Lease(
            self, f"{_SESSIONS}/{time.time():.6f}_{uuid.uuid4().hex[:8]}", self._config.lease_seconds
        )
        with ExitStack() as stack:
            stack.callback(self._copies.clear)
            # Someone who may only read the bucket can still query it.
            with suppress(StorageError):
                lease.acquire("a session", timeout=0)
                stack.callback(lease.release, remove=True)
            yield

    def oldest_session(self) -> float | None:
        # The first look at a crashed session removes its marker, and one beside it would find it live.
        with _LOOKING_AT_SESSIONS:
            for name in sorted(self.children(_SESSIONS)[1]):
                found = self.read_versioned(f"{_SESSIONS}/{name}")
                if found and is_live(self, found[0]):
                    return float(name.partition("_")[0])
                self.delete([f"{_SESSIONS}/{name}"])
        return None


def bucket_backend(bucket: str, access: BucketAccess, store: Backend) -> S3Backend:
    """A whole bucket. With none of its own keys given, it is reached as a store on S3 is."""
    if isinstance(store, S3Backend) and not access.model_fields_set & BucketAccess.model_fields.keys():
        config = store._config.model_copy(update={"bucket": bucket, "prefix": ""})
        backend = S3Backend(config, store._credentials)
    else:
        config = S3Config(bucket=bucket, region=access.region, endpoint_url=access.endpoint_url)
        backend = S3Backend(config, access.credentials)
    backend.scratch = store.scratch
    return backend
