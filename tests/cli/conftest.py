import pytest
from support.command_line import shops


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """Each test works in a folder that holds shops.csv."""
    monkeypatch.chdir(tmp_path)
    shops().to_csv("shops.csv", index=False)
    return tmp_path
