"""What has to run before a project's loads, for `--ensure-upstream`."""

from dataclasses import dataclass
from typing import Self

from platform_data_assets.config.ingestion import IngestionJob
from platform_data_assets.config.model import ModelMapping
from platform_data_assets.config.project import Project
from platform_data_assets.config.settings import Settings
from platform_data_assets.config.transformer import TransformerMapping


@dataclass(frozen=True)
class Upstream:
    extractions: list[Settings]
    transformers: list[TransformerMapping]
    ingestion_jobs: list[IngestionJob]
    models: list[ModelMapping]

    @classmethod
    def of(cls, project: Project) -> Self:
        tables = [(loader, table) for loader in project.loaders for table in loader.tables]
        needed = {table.dataset for _, table in tables}
        models = [model for model in project.models if needed & {each.table for each in model.outputs}]
        needed |= {name for model in models for output in model.outputs for name in output.upstream}
        files = {
            path for loader, table in tables for path in loader.transformer_paths(table, project.mappings_dir)
        }
        folders = tuple(
            (table.snapshot_source_dir or "").replace("\\", "/").rstrip("/") for _, table in tables
        )

        def is_read(mapping: TransformerMapping) -> bool:
            if mapping.file_path and mapping.file_path.resolve() in files:
                return True
            if mapping.entities and any(folder.endswith(mapping.output_dir) for folder in folders):
                return True
            return any(mapping.table(entity) in needed for entity in mapping.entities or [None])

        transformers = list(filter(is_read, project.transformers))
        return cls(
            [_with_defaults(job, project) for job in project.extractions] if transformers else [],
            transformers,
            [job for job in project.ingestion_jobs if job.table in needed],
            models,
        )


def _with_defaults(job: Settings, project: Project) -> Settings:
    """A mapping's `upstream.extractor` gives way to every other source."""
    given = job.model_fields_set | ({"site_ids"} if job.site_uris else set())
    defaults = {
        k: v for loader in project.loaders for k, v in loader.upstream.extractor.as_settings().items()
    }
    return job.model_copy(update={name: value for name, value in defaults.items() if name not in given})
