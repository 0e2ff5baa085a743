"""A local Hyper file that tests edit as a load would, and its comparison with the site."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta

from platform_data_assets.config._loader.publish import PublishConfig
from platform_data_assets.hours import hour_name, hour_start
from platform_data_assets.load._hyper_file.description import LoadedFile, LoadedTable
from platform_data_assets.load.publish._data_sources.record import FOLDER
from platform_data_assets.load.publish.run import publish
from platform_data_assets.storage._documents.document import fingerprint
from platform_data_assets.storage.schema import HOUR_COLUMN
from platform_data_assets.targets.hyper import HyperFile
from platform_data_assets.targets.names import literal, quote

NAME = "Sales, R&D: [all]"
EVENTS = ("Extract", "ActivityLog")
USERS = ("snap's", 'us"ers')
CURATED = ("Events", "Usage", "People and licences", "Content", "Access changes", "Jobs", "Alerts")


def hour(number):
    return hour_name(hour_start("2026-06-08T00") + timedelta(hours=number))


@dataclass
class Table:
    columns: dict
    batches: dict = field(default_factory=dict)
    """Rows as `(label, count)`, by hour; under None for a table that has no hours."""
    removed_rows: int | None = None
    removed: set = field(default_factory=set)
    counts: dict = field(default_factory=dict)

    def selects(self):
        for name, (label, count) in self.batches.items():
            values = {
                "text": f"{literal(label)} || n::text || ' ' || sin(n)::text || cos(n)::text",
                "bigint": "n",
                "double": "n / 2.0",
                "bool": "n > 1",
                "timestamp": f"TIMESTAMP '{name}:00:00'",
            }
            row = ", ".join(values[kind] for kind in self.columns.values())
            yield f"SELECT {row} FROM generate_series(1, {count}) AS rows(n)"

    def loaded(self, schema, name):
        hours = {h: fingerprint(batch) for h, batch in self.batches.items()}
        rows = sum(count for _, count in self.batches.values())
        version = fingerprint(self.columns, list(self.batches.items()))
        by_hour = HOUR_COLUMN in self.columns
        if not by_hour:
            return LoadedTable(
                schema, name, dict(self.columns), rows, version, removed_rows=self.removed_rows
            )
        counts = {h: count for h, (_, count) in self.batches.items()}
        self.removed |= {h for h, count in self.counts.items() if counts.get(h, 0) < count}
        self.counts = counts
        removed = tuple(sorted(self.removed))
        return LoadedTable(schema, name, dict(self.columns), rows, version, hours, "", removed, 0, counts)

    def lose(self, batches):
        """As when the file is lost, and built again from less."""
        self.batches, self.counts, self.removed = batches, {}, set()


class Load:
    """Two hours of events and a table of users, to begin with."""

    def __init__(self, hyper, store, site, folder):
        self.hyper, self.store, self.site = hyper, store, site
        self.path, self.mapping = folder / "it's.hyper", folder / "bundle.yml"
        self.events = Table({"who": "text", "n": "bigint", HOUR_COLUMN: "timestamp"})
        self.events.batches = {hour(0): ("a", 3), hour(1): ("b", 2)}
        self.users = Table({'na"me': "text", "id": "bigint"}, {None: ("u", 2)})
        self.tables = {EVENTS: self.events, USERS: self.users}
        self.keys = "a star around the first table"
        self.options, self.listed = {}, []
        self._written = None

    def config(self, **options):
        site = self.site
        login = {"server_url": site.url, "site": site.site, "token_name": site.token_name, "name": NAME}
        return PublishConfig(**{**login, "token_secret": site.token_secret, **self.options, **options})

    def write(self):
        tables = tuple(table.loaded(*name) for name, table in self.tables.items())
        listed = self.listed or [".".join(name) for name in self.tables]
        loaded = LoadedFile(self.path, "bundle", tables, bool(self.keys), self.keys, tuple(listed))
        if loaded != self._written:
            with self.hyper.connect(self.path, create=True) as connection:
                for statement in self._statements():
                    connection.execute_command(statement)
        self._written = loaded
        return loaded

    def _statements(self):
        first = {
            name: quote(next(c for c in t.columns if t.columns[c] == "text"))
            for name, t in self.tables.items()
        }
        related = [
            name for name in self.tables if self.keys and (not self.listed or ".".join(name) in self.listed)
        ]
        for name, table in self.tables.items():
            columns = [f"{quote(c)} {HyperFile.types.get(kind, kind)}" for c, kind in table.columns.items()]
            if name in related[1:]:
                columns = [f"{c} NOT NULL" if c.startswith(f"{first[name]} ") else c for c in columns]
                columns.append(f"ASSUMED PRIMARY KEY ({first[name]})")
            yield f"CREATE SCHEMA IF NOT EXISTS {quote(name[0])}"
            yield f"CREATE TABLE {quote(*name)} ({', '.join(columns)})"
        for name in related[1:]:
            key = f"FOREIGN KEY ({first[related[0]]}) REFERENCES {quote(*name)} ({first[name]})"
            yield f"ALTER TABLE {quote(*related[0])} ADD ASSUMED {key}"
        for name, table in self.tables.items():
            if table.batches:
                yield f"INSERT INTO {quote(*name)} {' UNION ALL '.join(table.selects())}"

    def publish(self, **options):
        return publish(self.store, self.write(), self.config(**options), self.mapping)

    def succeeds(self, **options):
        """Publish, and show that the site then equals the file."""
        report = self.publish(**options)
        assert report.errors == []
        assert self.published(self.config(**options).project or "Default") == self.local()
        return report

    def fails(self, **options):
        [error] = self.publish(**options).errors
        return error

    def record(self):
        return {entry.key: self.store.backend.read(entry.key) for entry in self.store.backend.walk(FOLDER)}

    def lose_record(self, backup=None):
        self.store.backend.delete(list(self.record()))
        for key, content in (backup or {}).items():
            self.store.backend.write(key, content)

    def local(self):
        return comparable(self.site.library.extracts.tables(self.path))

    def published(self, project="Default"):
        return comparable(self.site.all_tables(NAME, project))

    @property
    def source(self):
        return self.site.data_source(NAME)


def assert_curated_as_loaded(site, name, local, sources=CURATED):
    """Each curated table on the site has the rows of the loaded table that it is cut from."""
    for source in sources:
        for table, (columns, rows) in site.tables(f"{name} - {source}").items():
            loaded = local[table.replace("curated.", "derived.")]
            shared = [column for column in columns if column in loaded.columns]
            here, there = (
                [tuple(row[list(names).index(column)] for column in shared) for row in each]
                for names, each in (loaded, (columns, rows))
            )
            if table == "curated.entitlements":
                here = [row for row in here if None not in row]
            assert Counter(map(repr, there)) == Counter(map(repr, here)), f"{table} differs on the site"


def comparable(tables):
    """Without the order of rows and of columns."""
    return {
        name: (table.columns, Counter(frozenset(zip(table.columns, row, strict=True)) for row in table.rows))
        for name, table in tables.items()
    }
