"""Custom modules that read finished tables. The days or months whose inputs changed are built again."""

from collections import defaultdict
from collections.abc import Mapping

from platform_data_assets.config.model import key_checks
from platform_data_assets.errors import PlatformDataError
from platform_data_assets.models import periods, steps
from platform_data_assets.models.context import Context
from platform_data_assets.models.custom import Module
from platform_data_assets.models.table import Table
from platform_data_assets.storage.documents import fingerprint
from platform_data_assets.storage.manifest import Partition

_PERIODS_AT_ONCE = 31

Needs = dict[str, dict[str, list[str]]]
"""For each period, the partitions that it is built from, by input."""


def build_periodic(context: Context, module: Module) -> None:
    report = context.reports[module.name]
    dataset = context.model.dataset(module.name)
    inputs = {e.table: Table(context.model.dataset(e.table)) for e in module.config.reads if not e.is_outside}
    recipe = fingerprint(
        module.recipe,
        steps.variables(context.mapping),
        {name: table.schema for name, table in inputs.items()},
    )
    meta = {"recipe": recipe, "inputs": {name: table.view.version for name, table in inputs.items()}}
    view = dataset.read()
    if view.meta != meta or not all(summary.fingerprint for summary in view.summaries.values()):
        context.model.own(dataset)
        columns = view.summaries.get(periods.COLUMNS)
        table = Table(dataset, start_empty=view.meta.get("recipe") != recipe or not (columns and columns[0]))
        try:
            rows = _build(context, module, inputs, table, recipe)
        except BaseException:
            table.discard()
            raise
        dataset.commit(table.view, table.replaced, remove=table.removed, meta=meta, order=list(table.schema))
        report.counts.update(rows=rows)
    if not context.mapping.assertions_disabled:
        report.checks.update(dict.fromkeys(key_checks(module.name)))


def _needs(module: Module, inputs: Mapping[str, Table]) -> Needs:
    period, margin = module.layout.period, module.config.margin_days
    read = {
        each.table: each.among(inputs[each.table].names)
        for each in module.config.reads
        if not each.is_outside
    }
    if period == "all":
        return {periods.WHOLE: read}
    needs: Needs = defaultdict(lambda: defaultdict(list))
    undated = []
    for name, partitions in read.items():
        for partition in partitions:
            if found := periods.span(partition):
                for covered in periods.covering(*found, period, margin):
                    needs[covered][name].append(partition)
            else:
                undated.append((name, partition))
    if not needs and (undated or not inputs):
        raise PlatformDataError(
            f"{module.name} reads no table of the model that is split by time, so `rebuild: {period}` "
            "cannot tell what changed. Write `rebuild: all`."
        )
    for each in needs.values():
        for name, partition in undated:
            each[name].append(partition)
    return needs


def _build(context: Context, module: Module, inputs: Mapping[str, Table], table: Table, recipe: str) -> int:
    # Imported here, so that a run with nothing new never loads DuckDB.
    from platform_data_assets.models.assertions import key_findings
    from platform_data_assets.models.custom_sql import run_sql
    from platform_data_assets.models.workspace import partition_name

    needs = _needs(module, inputs)
    wanted = {
        period: fingerprint(
            recipe,
            {name: [inputs[name].view.summaries[p].version for p in found] for name, found in used.items()},
        )
        for period, used in needs.items()
    }
    built = {n: s.fingerprint for n, s in table.view.summaries.items() if n not in table.changes}
    for name in built.keys() - wanted.keys() - {periods.COLUMNS}:
        table.remove(name)
    stale = sorted(period for period in wanted if built.get(period) != wanted[period])
    size = _PERIODS_AT_ONCE if module.layout.period == "day" else 1
    groups = [stale[start : start + size] for start in range(0, len(stale), size)]
    workspace, written = context.workspace, 0
    for group in groups or ([] if table.schema else [[]]):
        workspace.clear()
        queries = {
            name: workspace.stored(each, {p for period in group for p in needs[period].get(name, ())})
            for name, each in inputs.items()
        }
        result = run_sql(context, module, queries)
        # Rows in the margin were made from a part of their input only. Undated ones go on to the check.
        listed = ", ".join(f"'{period}'" for period in [periods.UNDATED, *group])
        workspace.connection.execute(
            f"DELETE FROM {result} WHERE {partition_name(module.layout)} NOT IN ({listed})"
        )
        if not context.mapping.assertions_disabled:
            findings = key_findings(workspace, module.name, result, module.layout)
            context.reports[module.name].checks.update(findings)
            if failed := [f"{name} found {rows}" for name, rows in findings.items() if rows]:
                raise PlatformDataError(
                    f"{'. '.join(failed)}. The table was left as it was: mend {module.path}."
                )
        written += workspace.save(result, table, module.layout, {period: wanted[period] for period in group})
        for period in set(group) - table.names:
            table.put(Partition(period, wanted[period]))
    return written
