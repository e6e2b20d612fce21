import pytest

from tests import wanderer


@pytest.fixture(autouse=True)
def cheap_tracker(monkeypatch):
    wanderer.install(monkeypatch)
