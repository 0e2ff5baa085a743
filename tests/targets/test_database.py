import pytest

pytest.register_assert_rewrite("tests.targets.contract")

from platform_data_assets.errors import ConfigError  # noqa: E402
from platform_data_assets.targets.database import open_database  # noqa: E402
from platform_data_assets.targets.errors import TargetError  # noqa: E402
from tests.targets.contract import WriterContract  # noqa: E402


@pytest.fixture(params=["duckdb", "sqlite"])
def database(request, tmp_path):
    with open_database(f"{request.param}:///{tmp_path}/new/out.db") as opened:
        yield opened


class TestWriters(WriterContract):
    pass


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("made-up-password", "is not a URL"),
        ("mysql://u:made-up-password@localhost/d", "Valid: duckdb, postgresql"),
    ],
)
def test_a_wrong_address_is_refused_and_not_shown(url, message):
    with pytest.raises(ConfigError, match=message) as refusal:
        open_database(url)
    assert "made-up-password" not in str(refusal.value)


def test_a_file_that_is_no_database_gives_one_line(tmp_path):
    (path := tmp_path / "notes.duckdb").write_text("notes")
    with pytest.raises(TargetError, match=r"^Cannot open .*notes.duckdb: [^\n]*$"):
        open_database(f"duckdb:///{path}")
