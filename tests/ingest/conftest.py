import pytest

from tests.ingest.helpers import Site


@pytest.fixture
def site(tmp_path, store):
    return Site(tmp_path, store)


@pytest.fixture(params=["sqlite", "duckdb"])
def db_site(request, tmp_path, store):
    return Site(tmp_path, store, f"{request.param}:///{tmp_path / 'db.bin'}")


@pytest.fixture(params=["store", "sqlite", "duckdb"])
def target(request, tmp_path, store):
    """A site, and the endpoint to load."""
    if request.param == "store":
        return Site(tmp_path, store), "store"
    return Site(tmp_path, store, f"{request.param}:///{tmp_path / 'db.bin'}"), "db"
