"""Rows that two sets of files share, however many columns are read at once."""

import random

import pyarrow as pa
import pytest

from platform_data_assets.storage._datasets import pairing
from platform_data_assets.storage._datasets.parts import write_parquet

CHOICES = {
    "name": (pa.string(), ["a", "", None]),
    "share": (pa.float64(), [0.0, -0.0, float("nan"), None]),
    "name.first": (pa.string(), ["a", "b"]),
    "late": (pa.int64(), [1, None, None, None]),
}


def changed(chance, row):
    name = chance.choice(list(CHOICES))
    return row | {name: chance.choice(CHOICES[name][1])}


def files_of(folder, rows):
    """Two files. The second lacks `late`, so it has the rows with no value there."""
    folder.mkdir()
    schema = pa.schema({name: kind for name, (kind, _) in CHOICES.items()} | {"id": pa.int64()})
    for is_late in (True, False):
        own = [row for row in rows if (row["late"] is not None) == is_late]
        table = pa.Table.from_pylist(own, schema).drop_columns([] if is_late else ["late"])
        path = folder / f"{is_late}.parquet"
        yield pairing.RowFile(path, *write_parquet(path, [table])[:2])


def ids_of(files, chosen):
    tables = (table for file, rows in zip(files, chosen, strict=True) for table in file.tables(rows))
    return sorted(value for table in tables for value in table["id"].to_pylist())


@pytest.mark.parametrize("values_at_once", [0, 100, 10_000])
@pytest.mark.parametrize("seed", range(3))
def test_just_the_rows_that_differ_stay_unpaired(tmp_path, monkeypatch, seed, values_at_once):
    monkeypatch.setattr(pairing, "_VALUES_AT_ONCE", values_at_once)
    chance = random.Random(seed)
    rows = [{n: chance.choice(values) for n, (_, values) in CHOICES.items()} | {"id": i} for i in range(50)]
    before, after = rows[:45], [changed(chance, row) for row in chance.sample(rows, 45)]
    old, new = list(files_of(tmp_path / "old", before)), list(files_of(tmp_path / "new", after))

    found = pairing.unpaired(old, new, [*CHOICES, "id"])

    shared = set(map(repr, before)) & set(map(repr, after))
    assert shared
    assert ids_of(old, found.old) == sorted(row["id"] for row in before if repr(row) not in shared)
    assert ids_of(new, found.new) == sorted(row["id"] for row in after if repr(row) not in shared)
