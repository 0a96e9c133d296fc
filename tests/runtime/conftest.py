import pytest

from recnet.runtime import tuning


@pytest.fixture
def eager_threads(monkeypatch):
    """Share out even the smallest batch among all the threads."""
    monkeypatch.setattr(tuning, "_THREAD_OPERATIONS", 1)


@pytest.fixture
def short_passes(monkeypatch):
    """Give each structure a pass of its own."""
    monkeypatch.setattr(tuning, "_MOST_BYTES", 1)
