"""The examples with hidden states, against the values that others have published for their data."""

import re

import pytest


@pytest.fixture
def printed(python, examples, shared):
    """Runs a script, and gives the words after the colon on each line. Paths lie among the data sets."""

    def run(script, *arguments):
        paths = (shared / "data" / each if "/" in str(each) else each for each in arguments)
        lines = python(examples / script, *paths).stdout.splitlines()
        return {name: words.split() for name, _, words in (line.partition(": ") for line in lines)}

    return run


def test_earthquakes(printed):
    found = printed("earthquakes/fit.py", "earthquakes/earthquakes.txt")
    assert found["2 states, first iterations"] == ["-413.27542", "-343.76023", "-343.13618"]
    assert found["2 states, at convergence"] == ["-341.87870"]
    assert found["2 states, rates"] == ["15.421", "26.018"]
    assert found["3 states, first iterations"] == ["-342.90781", "-332.12143", "-330.63689"]
    assert found["3 states, at convergence"] == ["-328.52748"]
    assert found["3 states, rates"] == ["13.134", "19.713", "29.710"]


def test_response_times(printed):
    found = printed("response_times/fit.py", "speed/speed.csv")
    assert found["steady"] == ["-296.115107102"]
    assert float(*found["driven"]) == pytest.approx(-248.972219, abs=1e-4)


def test_three_hominids(printed):
    (value,) = printed("phylogeny/score.py", "phylo/hominid3/check_lnL_using_paup.nex")["tree 1"]
    assert float(value) == pytest.approx(-1574.63623, abs=5e-6)


@pytest.mark.parametrize(
    ("options", "expected"), [([], "-1992.205644"), (["--kappa", 27.40259], "-1856.303049")]
)
def test_six_apes(printed, examples, options, expected):
    tree, sequences = examples / "phylogeny/hominoid6.nwk", "phylo/hominoid6/testJukesCantor.xml"
    assert printed("phylogeny/score.py", tree, sequences, *options) == {"tree 1": [expected]}


@pytest.mark.parametrize(
    ("tree", "alignment", "expected"),
    [
        ("brown/brown.trees", "brown/brown.nuc", "-4146.265472"),
        ("woodmouse/RAxML_bipartitions.woodmouse", "woodmouse/woodmouse.fasta", "-1856.224562"),
        ("pythonidae/pythonidae.mle.newick", "pythonidae/pythonidae.chars.fasta", "-26931.637261"),
    ],
)
def test_phylogenies_agree_with_paml(printed, tree, alignment, expected):
    assert printed("phylogeny/score.py", f"phylo/{tree}", f"phylo/{alignment}") == {"tree 1": [expected]}


def inex_accuracy(printed, year, *options):
    files = (f"inex{year}/inex{year % 100:02}.{split}.elastic.tree" for split in ("train", "test"))
    name, (share,) = printed("inex/classify.py", *files, *options).popitem()
    assert name.startswith("test")
    return float(share.removesuffix("%"))


def test_a_short_run_on_inex_learns(printed):
    # The largest class has 16 % of the test split.
    assert inex_accuracy(printed, 2005, "--states", 4, "--epochs", 5) >= 80


@pytest.mark.full
@pytest.mark.parametrize(("year", "least"), [(2005, 94), (2006, 29)])
def test_inex_with_settings_chosen_on_the_training_split(printed, year, least):
    assert inex_accuracy(printed, year) >= least


@pytest.mark.parametrize(
    "script", ["earthquakes/fit.py", "response_times/fit.py", "phylogeny/score.py", "inex/classify.py"]
)
def test_a_missing_file_is_reported(python, examples, script):
    done = python(examples / script, *["absent"] * (1 + script.startswith("inex")), status=1)
    assert re.fullmatch(r"error: .*absent.*\n", done.stderr)
