"""`snapshots/<entity>`, `history/<entity>` and `reference/<list>`: one step a mapping."""

import dagster as dg

from platform_data_assets.config.transformer import TransformerMapping
from platform_data_assets.defs.blueprint import Blueprint, key_of
from platform_data_assets.defs.extract_assets import REFERENCE, SNAPSHOTS
from platform_data_assets.defs.step import Events, Step

_DESCRIPTIONS = {
    "snapshots": "The newest snapshot of {} from each site.",
    "history": "Every version of each row of {}, over all snapshots.",
    "reference": "The list {}, from Tableau Cloud Manager.",
}


def entity_assets(plan: Blueprint) -> list[dg.AssetsDefinition]:
    return [_split(plan, mapping) for mapping in plan.project.transformers if mapping.entities]


def _split(plan: Blueprint, mapping: TransformerMapping) -> dg.AssetsDefinition:
    entities = {mapping.asset_key(entity): entity for entity in mapping.entities}
    specs = [
        plan.spec(
            name,
            mapping.dataset_folder(entity),
            {"dagster/table_name": mapping.table(entity)},
            deps=[key_of(REFERENCE if mapping.kind == "reference" else SNAPSHOTS)],
            description=f"{_DESCRIPTIONS[mapping.kind].format(entity)}\n\n{mapping.description}".strip(),
            tags=mapping.tags,
            kinds={mapping.output.format},
        )
        for name, entity in entities.items()
    ]

    @plan.step(f"split_{mapping.output_filename}", specs)
    def split(context: dg.AssetExecutionContext) -> Events:
        step = Step(context, plan)
        yield from step.results(entities, step.stages.entities(mapping, step.subset(entities)))

    return split
