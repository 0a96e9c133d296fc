import pytest


@pytest.fixture(autouse=True)
def pyplot():
    """pyplot without a screen. The figures of a test are closed after it."""
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    yield pyplot
    pyplot.close("all")
