"""The stages as the assets call them. Nothing here needs Dagster.

Each stage is imported when it is first used, so that the code location loads quickly.
"""

import traceback
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Self

from platform_data_assets.config.ingestion import IngestionJob
from platform_data_assets.config.loader import LoaderMapping, LoaderTable
from platform_data_assets.config.model import ModelMapping
from platform_data_assets.config.project import Project
from platform_data_assets.config.secrets import redact
from platform_data_assets.config.settings import Settings
from platform_data_assets.config.transformer import TransformerMapping
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.report import Report
from platform_data_assets.storage.store import Store
from platform_data_assets.transform.ahead import TransformAhead

if TYPE_CHECKING:
    from platform_data_assets.extract.extractor import Extractor
    from platform_data_assets.load.head_start import HeadStart


class Stages:
    """One run's work. A failure comes back in a report, and never as an exception."""

    def __init__(
        self,
        project: Project,
        store: Store,
        *,
        stay_signed_in: bool = False,
        ahead: TransformAhead | None = None,
        loads_follow: bool = False,
    ) -> None:
        """`loads_follow` says that the loads come through this object too, so one can begin early."""
        self.project, self.store = project, store
        self.reports: list[Report] = []
        self.fatal: BaseException | None = None
        """A refused sign-in, an unusable store or an interrupt. No later stage does anything."""
        self._stay_signed_in = stay_signed_in
        self._ahead = ahead or TransformAhead(project.settings, [])
        self._loads_follow = loads_follow
        self._untransformed = {mapping.output_filename for mapping in project.transformers}
        self._head_start: HeadStart | None = None
        self._signed_in = ExitStack()
        self._extractor: tuple[Settings, Extractor] | None = None

    @contextmanager
    def session(self) -> Iterator[Self]:
        with self.store.session():
            try:
                yield self
            finally:
                self._sign_out()
                self._ahead.close()
                if self._head_start:
                    self._head_start.close()

    def extract(self, name: str, pull: Callable[["Extractor"], Report]) -> Report:
        """One report over every extraction job."""
        total = Report(name)
        try:
            for settings in () if self.fatal else self.project.extractions:
                total = merged(total, pull(self._extractor_for(settings)))
        except PlatformDataError as error:
            self.fatal = error
        except Exception as error:
            self.fatal = PlatformDataError(_unexpected(error))
        finally:
            if not self._stay_signed_in:
                self._sign_out()
        self.reports.append(total)
        return total

    def pipelines(
        self, mappings: Sequence[TransformerMapping], hours: Collection[str] | None
    ) -> list[Report]:
        from platform_data_assets.transform.logs import transform_logs

        self._untransformed -= {mapping.output_filename for mapping in mappings}
        return self._attempt(
            "transform", lambda: transform_logs(self.store, mappings, hours, begun=self._ahead.finish())
        )

    def entities(self, mapping: TransformerMapping, names: Sequence[str] | None) -> list[Report]:
        from platform_data_assets.transform.entities import transform_entities

        self._untransformed.discard(mapping.output_filename)
        return self._attempt(mapping.output_dir, lambda: transform_entities(self.store, mapping, names))

    def ingest(self, job: IngestionJob, params: Mapping[str, str]) -> list[Report]:
        from platform_data_assets.ingest.run import run_job

        return self._attempt(
            job.asset_key, lambda: [run_job(self.store, job, self.project.endpoints, params)]
        )

    def model(self, mapping: ModelMapping) -> list[Report]:
        self._begin_a_load()
        from platform_data_assets.models.run import run_model

        name = f"models/{mapping.model_name}"
        return self._attempt(name, lambda: run_model(self.store, mapping, self.project.settings))

    def load(self, mapping: LoaderMapping, tables: Sequence[LoaderTable] | None) -> list[Report]:
        from platform_data_assets.load.run import load

        name = f"{mapping.target.type}/{mapping.load_name}"
        begun = self._head_start.finish(mapping) if self._head_start and not self.fatal else None
        return self._attempt(name, lambda: load(self.store, mapping, self.project.settings, tables, begun))

    def _begin_a_load(self) -> None:
        mapping = next((each for each in self.project.loaders if each.target.type == "hyper"), None)
        # A model of other events can come before the transforms.
        if mapping and self._loads_follow and not (self._untransformed or self.fatal or self._head_start):
            from platform_data_assets.load.head_start import HeadStart

            self._head_start = HeadStart(self.store, mapping, self.project.settings)

    def prune(self) -> list[Report]:
        from platform_data_assets.audit.prune import prune

        days = self.project.settings.raw_retention_days
        return self._attempt("prune", lambda: [prune(self.store, self.project, days)])

    def has_damaged_parts(self) -> bool:
        """Whether a stage found damage in its input, and marked it for the owner to build again."""
        views = (dataset.read() for dataset in self.store.datasets())
        return any(not summary.fingerprint for view in views for summary in view.summaries.values())

    def _attempt(self, name: str, work: Callable[[], list[Report]]) -> list[Report]:
        # Other runs on this token need not wait for work that makes no request.
        self._sign_out()
        try:
            reports = [] if self.fatal else work()
        except Exception as error:
            reports = [Report(name)]
            reports[0].fail(str(error) if isinstance(error, PlatformDataError) else _unexpected(error))
        self.reports += reports
        return reports

    def _extractor_for(self, settings: Settings) -> "Extractor":
        from platform_data_assets.extract.extractor import Extractor

        if self._extractor is None or self._extractor[0] is not settings:
            self._sign_out()
            extractor = Extractor(
                self.store, settings, keep_all=self.project.history_entities, on_logs=self._ahead.arrived
            )
            self._extractor = settings, self._signed_in.enter_context(extractor)
        return self._extractor[1]

    def _sign_out(self) -> None:
        self._extractor = None
        self._signed_in.close()


def merged(first: Report, second: Report) -> Report:
    """The work of both, in one report."""
    total = Report(first.name)
    for report in (first, second):
        total.counts.update(report.counts)
        for partition, counts in report.changed.items():
            total.changed.setdefault(partition, type(counts)()).update(counts)
        for kind in ("notices", "warnings", "missing", "errors"):
            setattr(total, kind, list(dict.fromkeys(getattr(total, kind) + getattr(report, kind))))
        total.checks |= {name: total.checks.get(name) or found for name, found in report.checks.items()}
    return total


def _unexpected(error: Exception) -> str:
    """Dagster would store the traceback as it is, secrets and all."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'}: {error.strerror}. Mend that, and run again."
    return f"Unexpected error.\n{redact(''.join(traceback.format_exception(error))).strip()}"
