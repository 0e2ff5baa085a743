"""The data sources that a load is published as, and how far each is behind, going by the record alone."""

from dataclasses import dataclass

from platform_data_assets.config.publish import PublishConfig
from platform_data_assets.load.loaded import LoadedFile, LoadedTable
from platform_data_assets.load.publish.changes import changed_pieces
from platform_data_assets.load.publish.record import SourceRecord, Tables, TableState, read_record
from platform_data_assets.load.publish.shape import Drift, as_published, compare
from platform_data_assets.load.publish.tdsx import Tds
from platform_data_assets.storage.store import Store
from platform_data_assets.targets.names import quote


@dataclass(frozen=True)
class LocalSource:
    """What one data source should hold."""

    name: str
    file: LoadedFile
    loaded: dict[str, LoadedTable]
    config: PublishConfig
    tds: Tds | None

    @property
    def tables(self) -> Tables:
        return {
            name: TableState(columns=table.columns, version=table.version, hours=table.hours)
            for name, table in self.loaded.items()
        }

    @property
    def definition(self) -> str:
        """What only a whole publish can change, besides tables and columns."""
        if self.tds:
            return f"tds {self.tds.digest}"
        return f"keys {self.file.keys}" if self.file.has_keys and not self.config.per_table else ""

    @property
    def is_keyless_bundle(self) -> bool:
        return len(self.loaded) > 1 and not self.definition

    def drift(self, record: SourceRecord) -> Drift:
        return compare(record.tables, self.tables) if record.tables else Drift()

    def updatable(self, record: SourceRecord) -> Tables | None:
        """The tables as updates would leave them. None if updates cannot get there."""
        drift = self.drift(record)
        if not record.tables or drift.broken or (drift.added and not self._holds):
            return None
        return as_published(record.tables, self.tables)

    def needs_whole_file(self, record: SourceRecord) -> bool:
        """Whether the mode asks for a whole publish, even if no row has changed."""
        redefined = record.definition != self.definition
        if self.config.mode == "overwrite":
            return redefined or record.mode != "overwrite"
        return redefined and self.config.mode == "upsert"

    def is_published(self, record: SourceRecord) -> bool:
        wanted = self.updatable(record)
        if wanted is None or record.pending or self.needs_whole_file(record):
            return False
        return not changed_pieces(record.tables, wanted)

    @property
    def _holds(self) -> bool:
        return self.config.on_new_column == "hold" and self.config.mode != "overwrite"


def local_sources(loaded: LoadedFile, config: PublishConfig, tds: Tds | None = None) -> list[LocalSource]:
    tables = {f"{quote(table.schema)}.{quote(table.name)}": table for table in loaded.tables}
    if not config.per_table:
        return [LocalSource(config.name, loaded, tables, config, tds)] if tables else []
    return [
        LocalSource(f"{config.name} - {table.schema}.{table.name}", loaded, {name: table}, config, None)
        for name, table in tables.items()
    ]


def unpublished(store: Store, loaded: LoadedFile, config: PublishConfig) -> list[str]:
    """One line for each thing that the destination lacks. Empty when it is up to date."""
    records = read_record(store, config).sources
    lines = []
    for source in local_sources(loaded, config):
        record = records.get(source.name, SourceRecord())
        if not record.tables:
            lines.append(f"'{source.name}' has not been published")
            continue
        if drift := source.drift(record):
            lines.append(f"'{source.name}': {drift}")
        shared = {name: table for name, table in source.tables.items() if name in record.tables}
        for piece in changed_pieces(record.tables, shared):
            amount = f"{len(piece.hours)} hour(s)" if piece.hours else "all"
            lines.append(f"'{source.name}': {amount} of {piece.table}")
    return lines
