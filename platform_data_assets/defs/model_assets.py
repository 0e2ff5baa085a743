"""`models/<table>`: one step a model, with its assertions as checks."""

import dagster as dg

from platform_data_assets.config.model import ModelMapping, ModelOutput
from platform_data_assets.defs import checks
from platform_data_assets.defs.blueprint import Blueprint, key_of
from platform_data_assets.defs.step import Events, Step


def model_assets(plan: Blueprint) -> list[dg.AssetsDefinition]:
    return [_model(plan, mapping) for mapping in plan.project.models]


def _upstream(plan: Blueprint, mapping: ModelMapping, output: ModelOutput) -> list[dg.AssetKey]:
    tables, events = list(output.upstream), mapping.source_table
    if mapping.source.type == "tableau" and events in tables and events not in plan.keys:
        # The model then looks for another pipeline that has every event.
        tables += [each.table() for each in plan.project.transformers if each.kind == "logs"]
    return plan.upstream(tables)


def _model(plan: Blueprint, mapping: ModelMapping) -> dg.AssetsDefinition:
    outputs = mapping.outputs
    specs = [
        plan.spec(
            output.asset_key,
            output.folder,
            {"dagster/table_name": output.table},
            deps=_upstream(plan, mapping, output),
            description=output.description or mapping.description or f"A table of {mapping.model_name}.",
            tags=mapping.tags,
            kinds={"duckdb", "parquet"},
        )
        for output in outputs
    ]
    assertions = (check for o in outputs for check in checks.specs(key_of(o.asset_key), o.check_names))
    name = f"model_{mapping.model_name}"

    @plan.step(name, specs, assertions, pool=name)
    def model(context: dg.AssetExecutionContext) -> Events:
        step = Step(context, plan)
        yield from step.results([output.asset_key for output in outputs], step.stages.model(mapping))

    return model
