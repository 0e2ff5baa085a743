import pyarrow as pa
import pytest
from sqlalchemy import make_url

pytest.register_assert_rewrite("tests.load.contract", "tests.targets.contract")

from platform_data_assets.targets.database import open_database  # noqa: E402
from platform_data_assets.targets.names import TableName  # noqa: E402
from tests.load.contract import DatabaseContract  # noqa: E402
from tests.load.helpers import H1, DatabaseBench, events, messages  # noqa: E402
from tests.targets.contract import WriterContract  # noqa: E402

pytestmark = pytest.mark.services


@pytest.fixture
def bench(store, tmp_path, postgres_url, monkeypatch):
    monkeypatch.setenv("WAREHOUSE_URL", postgres_url)
    return DatabaseBench(store, tmp_path, {"type": "postgres", "url": "env:WAREHOUSE_URL"}, postgres_url)


@pytest.fixture
def database(postgres_url):
    with open_database(postgres_url) as opened:
        yield opened


class TestLoad(DatabaseContract):
    pass


class TestWriter(WriterContract):
    pass


def test_text_with_a_nul_character_loads(database):
    table = TableName(None, "t")
    database.create(table, {"a": "text"})
    database.insert(table, pa.table({"a": ["x\0y"]}))
    assert database.query("SELECT a FROM t") == [("x\ufffdy",)]


def test_a_refused_connection_shows_no_password(bench, postgres_url, monkeypatch):
    wrong = make_url(postgres_url).set(password="made-up-password", database="missing")
    monkeypatch.setenv("WAREHOUSE_URL", wrong.render_as_string(hide_password=False))
    bench.deliver(H1, {"n": [1]})
    errors = messages(bench.attempt(events()), "errors")
    assert "Cannot open postgresql://" in errors
    assert "made-up-password" not in errors
