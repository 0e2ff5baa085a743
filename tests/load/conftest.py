import pytest

from platform_data_assets.targets.hyper_process import start_hyper
from tests.load.helpers import DatabaseBench, HyperBench


@pytest.fixture(scope="package")
def reader():
    with start_hyper() as hyper:
        yield hyper


@pytest.fixture
def hyper(store, tmp_path, reader):
    return HyperBench(store, tmp_path, reader)


@pytest.fixture
def duck(store, tmp_path):
    # The file has the name of the default schema, which DuckDB would find ambiguous.
    path = tmp_path / "Extract.duckdb"
    return DatabaseBench(store, tmp_path, {"type": "duckdb", "path": str(path)}, f"duckdb:///{path}")
