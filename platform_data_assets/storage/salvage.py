"""Rebuilds a lost index from the manifests, and a lost manifest from the parts."""

from contextlib import suppress
from dataclasses import replace
from urllib.parse import unquote

import pyarrow as pa

from platform_data_assets.storage.backend import Backend, NotFound
from platform_data_assets.storage.dataset_paths import DatasetPaths
from platform_data_assets.storage.documents import Damaged, decode
from platform_data_assets.storage.manifest import Index, Part, Partition, Summary, group_of, load_partitions
from platform_data_assets.storage.parts import describe


def index_from_manifests(backend: Backend, paths: DatasetPaths) -> Index:
    """The index of the newest manifests. With none on disk, that of a dataset that does not exist yet."""
    index = Index()
    newest = {key.split("/")[-2]: key for key in sorted(e.key for e in backend.walk(paths.manifests()))}
    for group, key in sorted(newest.items(), key=lambda item: item[1].rpartition("/")[2]):
        try:
            body = decode(backend.read(key), key)
            index = replace(index, **{name: body[name] for name in Index.REPEATED})
            found = list(load_partitions(body).values())
        except (Damaged, NotFound):
            names = (name for name in _stored_partitions(backend, paths) if group_of(name) == group)
            found = [partition(backend, paths, name, None) for name in names]
        index.manifests[group] = key
        index.partitions.update({each.name: list(each.summary) for each in found})
        index.count_columns(found, +1)
    return index


def _stored_partitions(backend: Backend, paths: DatasetPaths) -> set[str]:
    hours = (name.partition("deliveryHour=")[2] for name in backend.children(paths.folder)[0])
    return {unquote(name) for name in [*hours, *backend.children(f"{paths.folder}/_parts")[0]] if name}


def partition(backend: Backend, paths: DatasetPaths, name: str, summary: Summary | None) -> Partition:
    """The partition as its files show it, with no fingerprint, so that its stage looks at it again."""
    output, internal, rejected = paths.folders(name)
    rows, rejects = (summary.rows, summary.rejects) if summary else (None, None)
    return Partition(
        name,
        "",
        _newest(backend, name, [output, internal], rows),
        _newest(backend, name, [rejected], rejects),
    )


def _newest(backend: Backend, name: str, folders: list[str], rows: int | None) -> tuple[Part, ...]:
    """The newest parts that together hold `rows` rows; the newest alone if that is not known."""
    keys = [entry.key for folder in folders for entry in backend.walk(folder)]
    parts: list[Part] = []
    for key in sorted(keys, key=lambda key: key.rpartition("/")[2], reverse=True):
        room = None if rows is None else rows - sum(part.rows for part in parts)
        if parts and not room:
            break
        with suppress(pa.ArrowException, OSError, ValueError, NotFound):
            part = describe(backend.local_file(key), key, name)
            if room is None or part.rows <= room:
                parts.insert(0, part)
    return tuple(parts)
