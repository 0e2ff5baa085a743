"""Sends changes to one data source. The record is written before each request, so a crash loses nothing."""

import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from platform_data_assets.errors import PlatformDataError
from platform_data_assets.hours import now
from platform_data_assets.load.publish import changes, stamps
from platform_data_assets.load.publish.changes import Piece
from platform_data_assets.load.publish.payloads import Payloads
from platform_data_assets.load.publish.record import Pending, SourceRecord, Tables, UpdateRequest
from platform_data_assets.load.publish.refusals import JobCancelled, JobUnknown, Refused
from platform_data_assets.load.publish.site import DataSource, Job, Site
from platform_data_assets.load.publish.sources import LocalSource
from platform_data_assets.report import Report


@dataclass
class Transfer:
    source: LocalSource
    record: SourceRecord
    save: Callable[[], None]
    site: Site
    payloads: Payloads
    report: Report

    def settle(self) -> None:
        """Wait out what an earlier run left unfinished, so that it cannot land on top of newer rows."""
        record, name = self.record, self.source.name
        if not (pending := record.pending):
            return
        before = self.site.find(name)
        # A data source that has since been deleted, or made anew, is beyond the reach of that request.
        is_same = not record.id or (before is not None and before.id == record.id)
        # After any of these, what the request touched is still marked unknown, and is sent again.
        with suppress(Refused, JobCancelled, JobUnknown):
            job_id = pending.job_id
            if is_same and not job_id and pending.request:
                job_id = self.site.start_update(record.id, pending.request)
            if is_same and job_id:
                job = self.site.wait(job_id)
                stamp = before.updated_at if before else ""
                after = self.site.find_again(name, record.id)
                is_ours = stamp in ("", record.updated_at) or job.created_at <= stamp <= job.completed_at
                if after and is_ours:
                    # The reply to a repeated RequestID is no proof that the first request succeeded.
                    self._finish(pending, after, job, proven=bool(pending.job_id))
        record.pending = None

    def send_whole(self, found: DataSource | None) -> None:
        record, source = self.record, self.source
        file = self._whole_file()
        earlier = record.model_copy()
        record.id, record.updated_at = (found.id, found.updated_at) if found else ("", "")
        record.tables = {}
        record.pending = pending = Pending(tables=source.tables, definition=source.definition)
        self.save()
        job = None
        try:
            result = self.site.publish(source.name, file, overwrite=source.config.mode != "hyper_update")
            if isinstance(result, DataSource):
                record.id = result.id
            else:
                job = self._await(pending, result)
        except Refused:
            # The columns stay known, for `hold`. The rows do not, as an earlier try may have landed.
            record.id, record.updated_at = earlier.id, earlier.updated_at
            record.tables, record.pending = changes.forgotten(earlier.tables), None
            raise
        self._finish(pending, self.site.find_again(self.source.name, record.id), job)
        rows = sum(table.rows for table in source.loaded.values())
        self.report.counts.update(publishes=1, rows=rows, bytes=file.stat().st_size)

    def send_changes(self, wanted: Tables) -> None:
        pieces = changes.changed_pieces(self.record.tables, wanted)
        requests = deque(changes.first_requests(pieces) if pieces else ())
        limit = int(self.source.config.max_payload_mb * 1_000_000)
        while requests:
            request = requests.popleft()
            with_rows = [piece for piece in request if piece.has_payload(wanted[piece.table])]
            file, rows = self.payloads.write(self.source, wanted, with_rows) if with_rows else (None, 0)
            size = file.stat().st_size if file else 0
            if size <= limit:
                try:
                    self._update(request, wanted, file)
                    self.report.counts.update(updates=1, rows=rows, bytes=size)
                    continue
                except Refused as refusal:
                    if not (file and refusal.too_large):
                        raise
                    limit = size - 1
            if not (smaller := changes.split(request, rows, ways=max(2, -(-size * 5 // (limit * 4))))):
                raise Refused(
                    f"Even one row of {request[0].table} is over the payload limit of {limit:,} bytes."
                )
            requests.extendleft(reversed(smaller))

    def _update(self, request: list[Piece], wanted: Tables, file: Path | None) -> None:
        record = self.record
        update = UpdateRequest(
            request_id=str(uuid.uuid4()), actions=[], upload_id=self.site.upload(file) if file else None
        )
        for piece in request:
            table, there = (
                self.source.loaded[piece.table],
                record.tables.get(piece.table, wanted[piece.table]),
            )
            update.actions += changes.actions(piece, table.schema, table.name, there, wanted[piece.table])
        after = changes.once_sent(record.tables, wanted, request)
        record.pending = pending = Pending(tables=after, definition=record.definition, request=update)
        record.tables = changes.while_sending(record.tables, request)
        self.save()
        try:
            job = self._await(pending, self.site.start_update(record.id, update))
        except Refused:
            record.pending = None
            raise
        self._finish(pending, self.site.find_again(self.source.name, record.id), job)

    def _await(self, pending: Pending, job_id: str) -> Job:
        pending.job_id = job_id
        self.save()
        return self.site.wait(job_id)

    def _finish(
        self, pending: Pending, found: DataSource | None, job: Job | None, *, proven: bool = True
    ) -> None:
        record = self.record
        if found is None:
            record.pending = None
            raise PlatformDataError(
                f"Tableau took '{self.source.name}', but does not list it. Check that this user may view it."
            )
        record.id, record.pending = found.id, None
        stamps.note_own_change(record, found.updated_at, job.completed_at if job else "")
        if proven:
            record.tables, record.definition = pending.tables, pending.definition
            record.mode = record.mode if pending.request else self.source.config.mode
            record.published_at, record.failed_jobs = now().isoformat(timespec="seconds"), 0
        self.save()

    def _whole_file(self) -> Path:
        source = self.source
        if source.config.per_table:
            return self.payloads.write(source, source.tables, [Piece(name) for name in source.loaded])[0]
        if source.tds:
            return source.tds.pack(source.name, source.file.path, self.payloads.folder / "packed.tdsx")
        return source.file.path
