import pytest


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    """No test sees the `.env` or the `mappings/` of the folder that pytest was started in."""
    monkeypatch.chdir(tmp_path)
