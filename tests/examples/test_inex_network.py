import pytest


@pytest.mark.parametrize(
    ("year", "options", "least"),
    [
        (2005, ["--epochs", 2], 90),
        pytest.param(2005, [], 96, marks=pytest.mark.full),
        pytest.param(2006, [], 40, marks=pytest.mark.full),
    ],
)
def test_the_network_beats_naive_bayes(python, examples, shared, year, options, least):
    test, train = sorted((shared / f"data/inex{year}").glob("*.tree"))
    lines = python(examples / "inex/train.py", train, test, *options).stdout.splitlines()
    network, baseline = (float(line.partition(": ")[2].removesuffix("%")) for line in lines[-2:])
    assert network >= least > baseline > 30
