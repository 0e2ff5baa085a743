"""A web model's mapping: one source, its parameters, and the SQL models that are built with it."""

import re
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Self

from pydantic import AliasChoices, Field, PrivateAttr, model_validator

from platform_data_assets.config._models.sql_model import (
    DEFAULT_SCHEMA,
    ModelFile,
    ModelOutput,
    SqlModel,
    key_checks,
)
from platform_data_assets.config._models.web_options import (
    CleanupMode,
    CustomModule,
    EndsRun,
    ModelSource,
    SkipDerived,
    SqlName,
    StageNext,
    for_each_module,
)
from platform_data_assets.config._project.paths import mapping_files, resolve_path
from platform_data_assets.config.fields import CommaList, UtcTime
from platform_data_assets.config.yaml_file import Location, WrongKey, YamlFile
from platform_data_assets.errors import ConfigError, choices

ACTIVITY_LOG = "transform.activity_log"
EVENTS = "base_events"
METADATA = "datamodel_metadata"
STANDARD_TABLES = ("page_views", "sessions", "users")
STAGED_TABLES = ("events_staged", "page_views_staged", "sessions_staged", "sessions_userid_manifest_staged")
MANIFESTS = ("base_event_id_manifest", "base_session_id_manifest", "users_manifest")
_WORK_TABLES = r"(base|pv)_|(events|users_(aggregates|sessions|userids))$"
_UNUSED_BY = {
    "snowplow": ("session_idle_minutes",),
    "tableau": (
        *("input_schema", "lookback_window_hours", "session_lookback_days", "days_late_allowed"),
        *("derived_tstamp_partitioned", "ua_bot_filter"),
    ),
}


_STANDARD_OUTPUTS = {
    "page_views": (
        "One row for each page view, with its engaged time and its place in the session.",
        (
            *key_checks("events_this_run", "events_staged", "page_views_this_run", "page_views_staged"),
            *key_checks("page_views"),
            "page_views_in_session_agree",
        ),
    ),
    "sessions": ("One row for each session.", key_checks("sessions_this_run", "sessions")),
    "users": ("One row for each user, over all their sessions.", key_checks("users_this_run", "users")),
    METADATA: ("What each module did in each batch.", ("metadata_counts_agree", "metadata_not_null")),
}


class ModelMapping(ModelFile):
    source: ModelSource
    input_schema: SqlName = "ingest"
    scratch_schema: SqlName = "scratch"

    model_disabled: bool = False
    destroy_disabled: bool = True
    stage_next: Annotated[StageNext, for_each_module(StageNext)] = Field(default_factory=StageNext)
    skip_derived: Annotated[SkipDerived, for_each_module(SkipDerived)] = Field(default_factory=SkipDerived)
    ends_run: Annotated[EndsRun, for_each_module(EndsRun)] = Field(default_factory=EndsRun)
    cleanup_mode: Annotated[CleanupMode, for_each_module(CleanupMode)] = Field(default_factory=CleanupMode)

    start_date: UtcTime | None = None
    lookback_window_hours: int = Field(default=6, ge=0, le=876_000)
    days_late_allowed: int = Field(default=3, ge=0, le=36_500)
    max_session_days: int = Field(default=3, ge=1, le=36_500)
    session_lookback_days: int = Field(default=365, ge=0, le=36_500)
    update_cadence_days: int = Field(default=7, ge=1, le=36_500)
    upsert_lookback_days: int = Field(default=30, ge=0)
    derived_tstamp_partitioned: bool = False

    minimum_visit_length: int = Field(
        default=5, ge=0, validation_alias=AliasChoices("minimumVisitLength", "minimum_visit_length")
    )
    heartbeat: int = Field(default=10, ge=1)
    session_idle_minutes: int = Field(default=30, ge=1, le=1440)
    ua_bot_filter: bool = True
    iab: bool = False
    ua_parser: bool = False
    yauaa: bool = False

    sql_models: str | None = None
    """A folder of SQL models that are built, and destroyed, with this one."""
    custom_modules: tuple[CustomModule, ...] = ()
    custom_staged_dependencies: CommaList = ()

    _stands_aside: bool = PrivateAttr(default=False)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        source = self.source
        if source.type == "snowplow" and not (
            source.path or source.dataset or "input_schema" in self.model_fields_set
        ):
            raise WrongKey(["source"], "give `path` (a file, folder or glob) or `dataset`.")
        for flag in ("iab", "ua_parser", "yauaa"):
            if source.type == "tableau" and getattr(self, flag):
                raise WrongKey([flag], "only Snowplow events have this enrichment.")
        self._check_modules()
        return self

    @property
    def session_days(self) -> int:
        """In Snowplow's own model, `days_late_allowed` also says how long a session may go on."""
        if self.source.type == "snowplow" and "max_session_days" not in self.model_fields_set:
            return max(self.max_session_days, self.days_late_allowed)
        return self.max_session_days

    def _check_modules(self) -> None:
        known = [*STAGED_TABLES, EVENTS, *STANDARD_TABLES]
        in_batch = set(known)
        for number, module in enumerate(self.custom_modules):
            if _is_taken(module.name, known):
                raise WrongKey(["custom_modules", number, "name"], f"the name '{module.name}' is taken.")
            for position, each in enumerate(module.reads):
                place: list[str | int] = ["custom_modules", number, "reads", position]
                if not each.is_outside and each.table not in known:
                    raise WrongKey(
                        place,
                        f"'{each.table}' is neither <schema>.<table> nor an earlier table of this model. "
                        + choices(each.table, known),
                    )
                if module.is_staged and not each.is_outside and each.table not in in_batch:
                    raise WrongKey(place, f"'{each.table}' is built after the staged tables are cleared.")
            known.append(module.name)
            in_batch.update([module.name] if module.is_staged else [])
        steps = [name for m in self.custom_modules for name in (m.name, Path(m.sql).stem)]
        for name in self.custom_staged_dependencies:
            if name not in steps and name.lstrip("0123456789_") not in steps:
                raise WrongKey(
                    ["custom_staged_dependencies"], f"'{name}' is no custom module. {choices(name, steps)}"
                )

    @property
    def warnings(self) -> list[str]:
        """The keys that are set to no purpose. Released mappings have them, so they are not refused."""
        source, kind = self.source, self.source.type
        idle: list[tuple[Location, str]] = [(["upsert_lookback_days"], "rows are always replaced by key")]
        idle += [([key], f"a {kind} source does not use it") for key in _UNUSED_BY[kind]]
        if source.path or "." in (source.dataset or "").replace("/", "."):
            idle.append((["input_schema"], "it is for a `dataset` that names no schema"))
        idle = [each for each in idle if each[0][0] in self.model_fields_set]
        for key in () if source.path else sorted(source.model_fields_set & {"format", "format_properties"}):
            idle.append((["source", key], "it is for the files of `path`"))
        for number, module in enumerate(self.custom_modules):
            if module.cleanup_mode != "all" and not module.is_staged:
                idle.append((["custom_modules", number, "cleanup_mode"], "the module reads no staged table"))
        return [self.describe(place, f"this has no effect: {why}. Remove it.") for place, why in idle]

    @property
    def source_table(self) -> str | None:
        """The table of the store that holds the events; None for files."""
        if self.source.path:
            return None
        if self.source.type == "tableau":
            name, schema = self.source.dataset or ACTIVITY_LOG, "transform"
        else:
            name, schema = self.source.dataset or "events", self.input_schema
        name = name.replace("/", ".")
        return name if "." in name else f"{schema}.{name}"

    @property
    def reads_any_log(self) -> bool:
        return self.source.type == "tableau" and not self.source.dataset

    def cleanup(self, module: str) -> str:
        """The cleanup mode of a standard or custom module; `all` for one that the mapping no longer has."""
        modes = {each.name: each.cleanup_mode for each in self.custom_modules}
        return str((modes | self.cleanup_mode.model_dump()).get(module, "all"))

    def aside(self) -> Self:
        """This model with its standard tables in a schema of its own name. Its SQL models stay."""
        moved = self.model_copy()
        moved._stands_aside = True
        return moved

    def schema_of(self, name: str) -> str:
        moved = self._stands_aside and all(each.name != name for each in self.definitions)
        return self.model_name if moved else self.output_schema

    def sql_path(self, module: CustomModule, mappings_dir: Path) -> Path:
        try:
            return resolve_path(module.sql, mappings_dir, self.file_path)
        except ConfigError as error:
            place = ("custom_modules", self.custom_modules.index(module), "sql")
            raise ConfigError(self.describe(place, str(error))) from None

    @cached_property
    def definitions(self) -> list[CustomModule | SqlModel]:
        """The custom modules, and then the SQL models, each after those that it reads."""
        known = [*STAGED_TABLES, EVENTS, *STANDARD_TABLES, *(each.name for each in self.custom_modules)]
        paths = mapping_files((self.file_path or Path()).parent, self.sql_models) if self.sql_models else []
        if self.sql_models and not paths:
            raise ConfigError(self.describe(["sql_models"], "no such folder of models is beside this file."))
        models = {}
        for model in (_sql_model(YamlFile.read(path)) for path in paths):
            for key in sorted(
                model.model_fields_set & {"output_schema", "entropy", "tags", "assertions_disabled"}
            ):
                raise ConfigError(model.describe([key], f"{self.model_name} sets this for the whole folder."))
            if _is_taken(model.name, known):
                raise ConfigError(model.describe(["model_name"], f"the name '{model.name}' is taken."))
            known.append(model.name)
            models[model.table(model.name).lower()] = model
        needs = {name: [each.table.lower() for each in model.reads] for name, model in models.items()}
        try:
            order = [models[name] for name in TopologicalSorter(needs).static_order() if name in models]
        except CycleError as error:
            circle = " and ".join(error.args[1][1:])
            raise ConfigError(self.describe(["sql_models"], f"{circle} read each other.")) from None
        return [*self.custom_modules, *order]

    def own_name(self, reader: CustomModule | SqlModel, table: str) -> str | None:
        """Which of this model's tables is meant, if any. Its SQL models know them as `derived.<name>`."""
        if isinstance(reader, CustomModule):
            return None if "." in table else table
        names = (EVENTS, *_STANDARD_OUTPUTS, *(each.name for each in self.definitions))
        return next((name for name in names if f"{DEFAULT_SCHEMA}.{name}".lower() == table.lower()), None)

    @property
    def outputs(self) -> list[ModelOutput]:
        """Each after those that it is built from."""
        events = upstream = [self.source_table] if self.source_table else []
        outputs = []
        for name, (description, checks) in _STANDARD_OUTPUTS.items():
            outputs.append(self._output(name, description, upstream, checks, {}))
            upstream = [self.table(name)]

        def behind(reader: CustomModule | SqlModel, table: str) -> list[str]:
            own = self.own_name(reader, table)
            if own in (EVENTS, "events_staged"):
                return events
            return [self.table(re.sub("(_userid_manifest)?_staged$", "", own)) if own else table]

        for each in self.definitions:
            upstream = [table for read in each.reads for table in behind(each, read.table)]
            checks, columns = key_checks(each.name), {}
            if isinstance(each, SqlModel):
                checks, columns = each.outputs[0].check_names, each.outputs[0].columns
                upstream += each.access_tables
            outputs.append(self._output(each.name, each.description, upstream, checks, columns))
        return outputs


AnyModel = ModelMapping | SqlModel


def read_model(path: Path, mappings_dir: Path | None = None) -> AnyModel:
    """A web model, which has a `source`, or a SQL model. Given `mappings_dir`, modules must exist."""
    file = YamlFile.read(path)
    if isinstance(file.data, dict) and not file.data.keys() & {"source", "custom_modules"}:
        return _sql_model(file)
    model = file.validate(ModelMapping)
    for each in model.definitions:
        if mappings_dir and isinstance(each, CustomModule):
            model.sql_path(each, mappings_dir)
    return model


def _sql_model(file: YamlFile) -> SqlModel:
    named = {"model_name": file.path.stem, **file.data} if isinstance(file.data, dict) else None
    model = file.validate(SqlModel, named)
    # A fault in the SQL's names is then one of this file, and not of a run.
    _ = model.reads, model.macros
    return model


def _is_taken(name: str, known: list[str]) -> bool:
    name = name.lower()
    return name in (*map(str.lower, known), METADATA, *MANIFESTS) or bool(re.match(_WORK_TABLES, name))
