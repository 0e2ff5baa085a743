"""Publishes a loaded Hyper file. With nothing new, it reads one record and touches nothing else."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from pathlib import Path

from platform_data_assets.config.publish import PublishConfig
from platform_data_assets.config.secrets import redact
from platform_data_assets.errors import ConfigError, PlatformDataError, TransientError
from platform_data_assets.load.loaded import LoadedFile
from platform_data_assets.load.publish.record import (
    DestinationRecord,
    SourceRecord,
    read_record,
    write_record,
)
from platform_data_assets.load.publish.refusals import SignInFailed, Unreachable
from platform_data_assets.load.publish.sources import LocalSource, local_sources
from platform_data_assets.load.publish.tdsx import Tds
from platform_data_assets.report import Report
from platform_data_assets.storage.local import disk_error
from platform_data_assets.storage.store import Store


def publish(store: Store, loaded: LoadedFile, config: PublishConfig, beside: Path | None = None) -> Report:
    """Make Tableau hold what the file holds. `beside` is the loader mapping, where `tds_path` starts."""
    report = Report(f"publish/{loaded.load_name}")
    try:
        sources = local_sources(
            loaded, config, Tds.read(config.tds_path, beside) if config.tds_path else None
        )
        with store.session():
            record = read_record(store, config)
            if sources and not _is_settled(record, sources, config):
                # One run at a time for each server, since a second sign-in with a token ends the first.
                with store.backend.lock(f"publishing to {config.server_url}") as still_held:
                    record = _catch_up(store, sources, still_held, report)
        for source in sources:
            _warn_of_what_is_held(source, record.sources[source.name], report)
    except PlatformDataError as error:
        report.fail(f"Cannot publish to {config.address}: {error}")
    return report


def _is_settled(record: DestinationRecord, sources: list[LocalSource], config: PublishConfig) -> bool:
    return record.sources.keys() == {source.name for source in sources} and all(
        (known := record.sources[source.name]).mode == config.mode
        and not known.error
        and source.is_published(known)
        for source in sources
    )


def _catch_up(
    store: Store, sources: list[LocalSource], still_held: Callable[[], None], report: Report
) -> DestinationRecord:
    config = sources[0].config
    record = read_record(store, config)

    def save() -> None:
        still_held()
        write_record(store, config, record)

    _adopt(record, sources, sources[0].file.load_name, config, report)
    behind = []
    for source in sources:
        if source.is_published(record.sources[source.name]):
            record.sources[source.name].mode = config.mode
        else:
            behind.append(source)
    if behind:
        _send(store, behind, record, save, report)
    save()
    return record


def _adopt(
    record: DestinationRecord,
    sources: list[LocalSource],
    load_name: str,
    config: PublishConfig,
    report: Report,
) -> None:
    """Make the record list exactly these data sources."""
    if record.load_name not in ("", load_name):
        report.warn(
            f"The load {record.load_name} has published '{config.name}' too. Give each its own `name`."
        )
    record.address, record.load_name = config.address, load_name
    earlier = record.sources
    record.sources = {source.name: earlier.pop(source.name, SourceRecord()) for source in sources}
    for known in record.sources.values():
        known.error = None
    for name in (name for name, known in earlier.items() if known.id):
        report.warn(
            f"'{name}' is no longer part of this load, and gets no more updates. Delete it on Tableau."
        )


def _send(
    store: Store,
    behind: list[LocalSource],
    record: DestinationRecord,
    save: Callable[[], None],
    report: Report,
) -> None:
    # Imported here so that a run with nothing new loads neither the Tableau client nor Hyper.
    from platform_data_assets.load.publish.connection import Connection
    from platform_data_assets.load.publish.modes import bring_up_to_date
    from platform_data_assets.load.publish.payloads import Payloads
    from platform_data_assets.load.publish.site import Site
    from platform_data_assets.load.publish.transfer import Transfer

    config = behind[0].config
    with ExitStack() as stack:
        site = Site(stack.enter_context(closing(Connection(config))), config)
        payloads = Payloads(store.backend.scratch, stack)
        for source in behind:
            known = record.sources[source.name]
            try:
                bring_up_to_date(Transfer(source, known, save, site, payloads, report))
                known.mode = config.mode
            except (PlatformDataError, OSError) as fault:
                error = (
                    disk_error(fault, fault.filename or payloads.folder)
                    if isinstance(fault, OSError)
                    else fault
                )
                later = " The local load is kept, and the next run catches up."
                known.error = redact(f"{error}{later if isinstance(error, TransientError) else ''}")
                report.fail(f"Cannot publish '{source.name}' to {config.address}: {known.error}")
                if isinstance(error, Unreachable | SignInFailed | ConfigError):
                    return


def _warn_of_what_is_held(source: LocalSource, record: SourceRecord, report: Report) -> None:
    if not source.is_published(record):
        return
    cure = "To publish it all, run once with --publish-mode overwrite."
    if drift := source.drift(record):
        report.warn(f"`on_new_column: hold` keeps this from '{source.name}': {drift}. {cure}")
    if record.definition != source.definition:
        report.warn(
            f"The .tds or the relationships of '{source.name}' changed, which no update can send. {cure}"
        )
