"""Chooses between an update and a whole publish, by the mode and by what is found on Tableau."""

from platform_data_assets.errors import PlatformDataError
from platform_data_assets.load.publish import stamps
from platform_data_assets.load.publish.changes import forgotten
from platform_data_assets.load.publish.record import Tables
from platform_data_assets.load.publish.refusals import JobFailed, Refused
from platform_data_assets.load.publish.site import DataSource
from platform_data_assets.load.publish.transfer import Transfer

_OVERWRITE_ONCE = (
    "run once with --publish-mode overwrite, which loses calculations and aliases made on Tableau"
)
_FAILURES_BEFORE_REFILL = 2


def bring_up_to_date(transfer: Transfer) -> None:
    transfer.settle()
    source, record = transfer.source, transfer.record
    found = transfer.site.find(source.name)
    if found is None:
        _create(transfer)
        return
    moved_to = _moved_stamp(transfer, found)
    touched = found.id != record.id or bool(moved_to)
    if stamps.needs_refill(record, moved_to) or found.id != record.id or (touched and source.drift(record)):
        if record.tables:
            transfer.report.notice(f"'{source.name}' was changed on Tableau, so every table is sent again.")
        record.tables = forgotten(record.tables) if found.id == record.id else {}
    if source.config.mode == "hyper_update":
        _update_only(transfer, found, touched)
    elif source.config.mode == "upsert":
        _upsert(transfer, found)
    elif not source.is_published(record):
        if record.mode == "overwrite":
            _publish(transfer, found)
        else:
            _overwrite(transfer, found, "the mode is overwrite")


def _moved_stamp(transfer: Transfer, found: DataSource) -> str | None:
    record = transfer.record
    if found.id != record.id or not stamps.has_moved(record, found.updated_at):
        return None
    # A stamp that differs from one reading to the next says nothing of the content.
    again = transfer.site.find_again(transfer.source.name, found.id)
    return found.updated_at if again in (found, None) else None


def _create(transfer: Transfer) -> None:
    source = transfer.source
    if transfer.record.id:
        gone = f"'{source.name}' was published before, and has been deleted, renamed or moved"
        if source.config.mode == "hyper_update":
            raise PlatformDataError(
                f"{gone}. The mode hyper_update does not make it again: correct `name` and `project`, "
                "or run once with --publish-mode upsert."
            )
        transfer.report.warn(f"{gone}. It is published anew.")
    try:
        _publish(transfer, None)
    except Refused as refusal:
        # It exists after all, as it does when the reply to the first try was lost.
        found = transfer.site.find_again(source.name) if refusal.status == 409 else None
        if not (found and source.config.mode == "hyper_update"):
            raise
        _update_only(transfer, found, touched=True)


def _upsert(transfer: Transfer, found: DataSource) -> None:
    source, record = transfer.source, transfer.record
    wanted = source.updatable(record)
    if not record.tables and source.config.on_new_column == "hold":
        wanted = source.tables
    if record.tables and source.needs_whole_file(record):
        reason = "its .tds or its relationships changed"
    elif wanted is None:
        reason = str(source.drift(record)) or "this store has no record of what it holds"
    else:
        try:
            try:
                _update(transfer, found, wanted)
            except JobFailed:
                # A second job costs far less than an overwrite does.
                _update(transfer, found, wanted)
            return
        except Refused as refusal:
            reason = f"the update failed ({str(refusal).rstrip('.')})"
    _overwrite(transfer, found, reason)


def _update_only(transfer: Transfer, found: DataSource, touched: bool) -> None:
    source, record = transfer.source, transfer.record
    wanted = source.updatable(record)
    drift = source.drift(record)
    # Whoever changed the data source may have given it the new columns, so then an update is worth a try.
    if wanted is None and drift and not touched:
        hold = "" if drift.broken else "set `on_new_column: hold` to go on with the published columns, or "
        raise PlatformDataError(
            f"An update cannot change tables or columns ({drift}), and the mode hyper_update never "
            f"overwrites. Either {hold}publish the local file yourself from Tableau Desktop, "
            f"or {_OVERWRITE_ONCE}."
        )
    if record.failed_jobs >= _FAILURES_BEFORE_REFILL:
        # Replacing whole tables does without the deletes, which are what is known to fail.
        record.tables = forgotten(record.tables)
    try:
        _update(transfer, found, wanted or source.tables)
    except Refused as refusal:
        raise PlatformDataError(
            f"{refusal} The mode hyper_update never overwrites, and the next run tries again. It needs a "
            "live connection to a Hyper file with the local tables and columns; "
            f"to get one, {_OVERWRITE_ONCE}."
        ) from None


def _update(transfer: Transfer, found: DataSource, wanted: Tables) -> None:
    record = transfer.record
    if record.id != found.id:
        record.id, record.updated_at, record.definition = found.id, "", transfer.source.definition
    try:
        transfer.send_changes(wanted)
    except JobFailed:
        record.failed_jobs += 1
        raise


def _overwrite(transfer: Transfer, found: DataSource, reason: str) -> None:
    _publish(transfer, found)
    source = transfer.source
    if source.tds:
        cure = "Make lasting changes in the .tds."
    else:
        cure = "To keep them, save them in a .tds and set `tds_path`, or set `mode: hyper_update`."
    transfer.report.warn(
        f"'{source.name}' was overwritten, because {reason}. "
        f"Any calculations and aliases that were made on Tableau are lost. {cure}"
    )


def _publish(transfer: Transfer, found: DataSource | None) -> None:
    try:
        transfer.send_whole(found)
    except Refused as refusal:
        if not (transfer.source.is_keyless_bundle and refusal.may_want_keys):
            raise
        raise PlatformDataError(
            f"{refusal} The file has several tables and no keys, which this server may not accept. "
            "Declare `relationships:` in the loader mapping, or set `per_table: true` under `target.publish` "
            "(--publish-per-table), or set `tds_path` to a .tds that relates the tables."
        ) from None
