import pytest

pytest.register_assert_rewrite("tests.load.contract")

from tests.load.contract import DatabaseContract, LoadContract  # noqa: E402


class TestHyper(LoadContract):
    @pytest.fixture
    def bench(self, hyper):
        return hyper


class TestDuckDB(DatabaseContract):
    @pytest.fixture
    def bench(self, duck):
        return duck
