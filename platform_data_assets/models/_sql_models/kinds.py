"""The three kinds of SQL model. Each builds again what has changed, and ends as from scratch."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from platform_data_assets.config._models.sql_model import SqlModel
from platform_data_assets.config._models.web_options import CustomModule, ModuleInput
from platform_data_assets.errors import PlatformDataError, first_few
from platform_data_assets.models import assertions
from platform_data_assets.models._access.check import AccessCheck
from platform_data_assets.models._sql_models.execute import (
    input_query,
    open_files,
    open_inputs,
    running,
    select_rows,
)
from platform_data_assets.models._sql_models.module import Module
from platform_data_assets.models._sql_models.versions import Timeline, valid_on
from platform_data_assets.models._tables import periods
from platform_data_assets.models._tables.table import BUILT, ModelTable, TableLayout
from platform_data_assets.models._tables.workspace import partition_name
from platform_data_assets.models.context import ModelRun
from platform_data_assets.storage._datasets.manifest import LACKING, Partition
from platform_data_assets.storage._datasets.view import DatasetView
from platform_data_assets.storage._documents.document import fingerprint
from platform_data_assets.storage._memory import room
from platform_data_assets.storage.sql import identifier, literal

_DAYS_AT_ONCE, _ROWS_AT_ONCE = 31, 220_000
# A model by time may read four times as many: most of them only pass through it.
_LARGE_INPUT_ROWS = 100_000


class Seen(NamedTuple):
    """A partition of an input, as a build found it. The table keeps these in its partition `COLUMNS`."""

    version: str
    rows: int
    is_short: bool
    days: list[str] | None = None
    """Those of its rows, if the model follows the input by time."""


class Rebuild:
    def __init__(self, context: ModelRun, module: Module, view: DatasetView, meta: dict[str, Any]) -> None:
        self.context, self.module, self.view, self.meta = context, module, view, meta
        self.config, self.layout, self.workspace = module.config, module.layout, context.workspace
        columns = view.partition(periods.COLUMNS)
        self.before = {
            name: {partition: Seen(*entry) for partition, entry in entries.items()}
            for name, entries in (columns.meta if columns else {}).items()
        }
        self.now = {
            each.table: {
                name: Seen(summary.version, summary.rows, LACKING in summary.fingerprint)
                for name in module.partitions(each)
                for summary in [found.summaries[name]]
            }
            for each in self.config.reads
            if (found := module.outside[each.table])
        }
        self.is_fresh = view.meta.get("recipe") != meta["recipe"] or not (columns and columns.fingerprint)

    def losses(self) -> list[str]:
        """The inputs that are gone, or have lost history by mishap. A missing input is never a deletion."""
        seen = self.view.meta.get("inputs", {})
        found = [
            f"{n} is not in the store" for n, v in self.module.access_history.items() if seen.get(n) and not v
        ]
        for name, view in self.module.outside.items():
            had, now = self.before.get(name, {}), self.now.get(name, {})
            if had and not view:
                found.append(f"{name} is not in the store")
            elif view and not view.paths.folder.startswith("models/"):
                trusted = view.descends_from(self.view.meta.get("inputs", {}).get(name))
                lost = [
                    partition
                    for partition, old in had.items()
                    for new in [now.get(partition, Seen("", 0, False))]
                    if partition[:4].isdigit() and periods.span(partition[:10])
                    if new.is_short > old.is_short or (new.rows < old.rows and not trusted)
                ]
                found += [f"{name} has lost rows of {first_few(lost, 3)}"] if lost else []
        return found

    def run(self) -> int:
        """Says how many rows it wrote. The table changes only if every check passes."""
        context, index = self.context, None
        if self.config.kind == "by_key":
            index = ModelTable(context.key_index(self.module.name))
            whole = [each.table for each in self.config.reads if not each.by]
            self.is_fresh |= (
                index.view.meta != self.view.meta
                or not all(s.fingerprint for v in (index.view, self.view) for s in v.summaries.values())
                or any(self._changed(name) for name in whole)
            )
        self.table = table = ModelTable(context.dataset(self.module.name), start_empty=self.is_fresh)
        with running(context, self.module):
            if index:
                with self._room_for(self.now):
                    rows = self._by_key(index)
            else:
                rows = self._by_period()
            if tests := self._tests(whole=True):
                open_inputs(context, self.module, {})
                open_files(context, self.module)
                self.workspace.view("this", self.workspace.stored(table))
                assertions.require(context, self.module, assertions.find(self.workspace, tests))
        if columns := table.changes.get(periods.COLUMNS) or table.view.partition(periods.COLUMNS):
            table.put(replace(columns, fingerprint=fingerprint(self.now), meta=self.now))
        table.commit(self.meta)
        if index:
            # After a crash just before this the two disagree, and the next run starts afresh.
            index.commit(self.meta)
        return rows

    def _changed(self, name: str) -> list[str]:
        """The partitions of an input that are new, altered or gone."""
        old, new = (
            {(p, seen.version) for p, seen in each.get(name, {}).items()} for each in (self.before, self.now)
        )
        return sorted({partition for partition, _ in old ^ new})

    def _by_period(self) -> int:
        """A full model has one period. Each is built from the partitions that have rows on its days."""
        table, margin = self.table, self.config.margin_days
        timelines = [
            Timeline(self.workspace, query, each.during)
            for each in self.config.reads
            if each.during and (query := input_query(self.module, each))
        ]
        needs = self._needs({day for each in timelines for day in each.days})
        history = self.module.access_history
        access = AccessCheck(self.context.store.backend, history) if history else None
        wanted = {
            name: fingerprint(
                self.meta["recipe"],
                {t: [self.now[t][p].version for p in ps] for t, ps in used.items()},
                [each.digest(periods.around([name], "day", margin)) for each in timelines],
                access and access.digest(name),
            )
            for name, used in needs.items()
        }
        built = {name: s.fingerprint for name, s in table.view.summaries.items() if name not in table.changes}
        for name in built.keys() - wanted.keys() - {periods.COLUMNS}:
            table.remove(name)
        stale = sorted(name for name in wanted if built.get(name) != wanted[name])
        groups, written = self._groups(stale, len(wanted)), 0
        for group in groups or ([] if table.schema else [[]]):
            used: dict[str, Collection[str]] = dict(self.now)
            for each in (each for each in self.config.reads if not each.during):
                used[each.table] = {partition for name in group for partition in needs[name][each.table]}
            with self._room_for(used):
                written += self._build_group({name: wanted[name] for name in group}, used, access)
        return written

    def _build_group(
        self, wanted: Mapping[str, str], used: Mapping[str, Collection[str]], access: AccessCheck | None
    ) -> int:
        """Some periods, given with their fingerprints, from these partitions of each input."""
        days = periods.around(wanted, "day", self.config.margin_days)
        self.workspace.rows(f"SET VARIABLE days_read = [{_listed(days)}]::DATE[]")
        queries = {
            each.table: _on_days(query, each, days)
            for each in self.config.reads
            if (query := input_query(self.module, each, used.get(each.table)))
        }
        result = select_rows(self.context, self.module, queries)
        if self.layout.period != "all":
            self._keep_only(result, list(wanted))
        if access:
            access.keep_denied(self.workspace, result)
        self._check(result)
        written = self.workspace.save(result, self.table, self.layout, wanted)
        for name in wanted.keys() - self.table.names:
            self.table.put(Partition(name, wanted[name]))
        return written

    @contextmanager
    def _room_for(self, used: Mapping[str, Collection[str]]) -> Iterator[None]:
        """An empty workspace. Of two models that read many rows, one waits for the other."""
        rows = sum(self.now[table][name].rows for table, names in used.items() for name in names)
        self.workspace.clear()
        with room(is_large=rows > _LARGE_INPUT_ROWS * (1 if self.layout.period == "all" else 4)):
            yield
            self.workspace.clear()

    def _groups(self, stale: list[str], all_days: int) -> list[list[str]]:
        """As few as memory allows, since DuckDB plans each anew."""
        rows = {name: sum(seen.rows for seen in each.values()) for name, each in self.now.items()}
        if self.layout.period != "day":
            size = 1
        elif sum(rows.values()) <= _ROWS_AT_ONCE:
            size = len(stale) or 1
        else:
            # Each group reads its margins again.
            most = _ROWS_AT_ONCE * (5 if self.config.margin_days else 1)
            dated = sum(rows.get(each.table, 0) for each in self.config.reads if each.by)
            size = max(min(_DAYS_AT_ONCE, most * all_days // (dated + 1)), 1)
            if self.is_fresh:
                # This outlasts hyperd's import.
                self.workspace.use_cores(spare=0)
        return [stale[start : start + size] for start in range(0, len(stale), size)]

    def _needs(self, other_days: Iterable[str]) -> dict[str, dict[str, list[str]]]:
        """For each period, the partitions that it is built from, by input. Versions go by their content."""
        period, margin = self.layout.period, self.config.margin_days
        needs: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        needs.update({name: defaultdict(list) for name in periods.around(other_days, period, 0)})
        undated = []
        for each in (each for each in self.config.reads if not each.during):
            for partition, seen in self.now.get(each.table, {}).items():
                if (days := self._days(each, partition)) is None:
                    undated.append((each, partition))
                for name in periods.around(days or (), period, margin):
                    needs[name][each.table].append(partition)
                self.now[each.table][partition] = seen._replace(days=days)
        followed = [each for each in self.config.reads if each.by or each.during or not each.is_outside]
        if period == "all":
            needs[periods.WHOLE] = defaultdict(list)
        elif not needs and (not followed or any(each in followed for each, _ in undated)):
            raise PlatformDataError(
                f"{self.module.name} reads no table of the model that is split by time, so "
                f"`rebuild: {period}` cannot tell what changed. Write `rebuild: all`."
            )
        for used in needs.values():
            for each, partition in undated:
                used[each.table].append(partition)
        return needs

    def _days(self, each: ModuleInput, partition: str) -> list[str] | None:
        """None for a partition that every period needs."""
        if not each.by:
            # A custom module follows the web model's own tables, whose partitions are named for their rows.
            is_followed = self.config.kind == "by_time" and not each.is_outside and periods.span(partition)
            return [partition] if is_followed else None
        old = self.before.get(each.table, {}).get(partition)
        if old and old.version == self.now[each.table][partition].version and not self.is_fresh:
            return old.days
        asked = self.now[each.table][partition].version, each.by[0]
        if (days := self.context.days.get(asked)) is None:
            rows = input_query(self.module, each, [partition])
            query = f"SELECT DISTINCT day_of({each.by[0]})::TEXT FROM ({rows}) ORDER BY 1"
            days = self.context.days[asked] = self.workspace.values(query)
        dated = [day for day in days if day and periods.span(day)]
        if dated != days:
            message = f"Rows of {each.table} are left out, since `{each.by[0]}` is no time in them."
            self.context.reports[self.module.name].warn(message)
        return dated

    def _keep_only(self, result: str, group: list[str]) -> None:
        """Rows in the margin were made from a part of their input only. Undated ones go on to the check."""
        sizes = self.workspace.rows_by_partition(result, self.layout)
        near = periods.around(group, self.layout.period, 2 * self.config.margin_days) | {periods.UNDATED}
        if isinstance(self.config, SqlModel) and (
            sizes.keys() - near or (periods.UNDATED in sizes and not self.layout.key)
        ):
            raise PlatformDataError(
                f"{self.module.path} gives rows whose {self.layout.time_column} is not the time of their "
                "input. Correct `by`, set `margin_days`, or make it `kind: full`."
            )
        if margin := _listed(sizes.keys() - {periods.UNDATED, *group}):
            self.workspace.rows(
                f"DELETE FROM {identifier(result)} WHERE {partition_name(self.layout)} IN ({margin})"
            )

    def _by_key(self, index: ModelTable) -> int:
        """The index has, for each key and input, the first and the last partition that has ever held it."""
        workspace, followed = self.workspace, [each for each in self.config.reads if each.by]
        blank = "SELECT '' AS input, 0::BIGINT AS slice, '' AS first, '' AS last WHERE false"
        workspace.create("spans", blank if self.is_fresh else workspace.stored(index))
        workspace.create("changes", blank)
        for each in followed:
            name, held = literal(each.table), self.now.get(each.table, {})
            for partition in held if self.is_fresh else self._changed(each.table):
                place, rows = literal(partition), input_query(self.module, each, [partition])
                workspace.rows(
                    f"INSERT INTO changes VALUES ({name}, 0, {place}, {place}); INSERT INTO spans "
                    f"SELECT DISTINCT {name}, {_slice(each.by)}, {place}, {place} FROM ({rows})"
                )
        workspace.create(
            "spans", "SELECT input, slice, min(first) AS first, max(last) AS last FROM spans GROUP BY ALL"
        )
        workspace.create(
            "touched",
            "SELECT DISTINCT spans.slice FROM spans JOIN changes USING (input) "
            "WHERE changes.first BETWEEN spans.first AND spans.last",
        )
        queries = {}
        for each in followed:
            reach = "SELECT min(first), max(last) FROM spans SEMI JOIN touched USING (slice)"
            [(first, last)] = workspace.rows(f"{reach} WHERE input = {literal(each.table)}")
            if query := input_query(
                self.module, each, [p for p in self.now.get(each.table, ()) if first and first <= p <= last]
            ):
                queries[each.table] = f"FROM ({query}) WHERE {_slice(each.by)} IN (FROM touched)"
        result = select_rows(self.context, self.module, queries)
        is_touched = f"{_slice(map(identifier, self.config.key[: len(followed[0].by)]))} IN (FROM touched)"
        self._check(result)
        if workspace.rows(f"SELECT 1 FROM {identifier(result)} WHERE NOT {is_touched} LIMIT 1"):
            raise PlatformDataError(
                f"{self.module.path} gives rows whose key is not that of their input. Correct `by`, or "
                "make it `kind: full`."
            )
        workspace.upsert(self.module.name, result, self.table, self.layout, is_touched)
        workspace.save("spans", index, TableLayout(("slice", "input")), {periods.WHOLE: BUILT})
        return workspace.count(result)

    def _tests(self, *, whole: bool) -> Mapping[str, str]:
        if isinstance(self.config, CustomModule) or self.context.mapping.assertions_disabled:
            return {}
        return assertions.declared_tests(self.config, whole=whole)

    def _check(self, result: str) -> None:
        if tests := self._tests(whole=False):
            self.workspace.view("this", f"FROM {identifier(result)}")
        findings = assertions.find(self.workspace, tests)
        if self.layout.key and not self.context.mapping.assertions_disabled:
            findings |= assertions.key_findings(self.workspace, self.module.name, result, self.layout)
        assertions.require(self.context, self.module, findings)


def _on_days(query: str, each: ModuleInput, days: set[str]) -> str:
    if each.during:
        return f"FROM ({query}) WHERE {valid_on(each.during, days)}"
    return f"FROM ({query}) WHERE day_of({each.by[0]}) IN ({_listed(days) or 'NULL'})" if each.by else query


def _slice(key: Iterable[str]) -> str:
    """A 64-bit stand-in for a key. Two keys that share one are only built together."""
    texts = ", ".join(f"({each})::TEXT" for each in key)
    return f"(md5_number_lower(concat_ws('|', {texts})) >> 1)::BIGINT"


def _listed(texts: Iterable[str]) -> str:
    return ", ".join(map(literal, sorted(texts)))
