"""What is public stays. `public.txt` lists it, and `pytest --update-golden` only ever adds to that."""

from pathlib import Path

import click
import pytest

from tests.compatibility import surface

PINNED = Path(__file__).with_name("public.txt")


@pytest.fixture(scope="module")
def offered():
    return set(surface.facts())


def pinned():
    return set(PINNED.read_text(encoding="utf-8").splitlines())


def test_nothing_public_is_gone_or_changed(offered):
    assert sorted(pinned() - offered) == []


def test_nothing_becomes_public_by_accident(offered, request):
    if request.config.getoption("--update-golden"):
        PINNED.write_text("".join(f"{fact}\n" for fact in sorted(pinned() | offered)), encoding="utf-8")
    assert sorted(offered - pinned()) == [], "make it private, or keep it for good with --update-golden"


def fit(data, epochs=1, *, seed=0): ...


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (lambda data, epochs=1, *, seed=0, clip=None: ..., False),
        (lambda data, epochs=1, clip=None, *, seed=0: ..., False),
        (lambda data, clip=None, epochs=1, *, seed=0: ..., True),
        (lambda data, epochs=1, *, seed=0, clip: ..., True),
        (lambda data, epochs=2, *, seed=0: ..., True),
        (lambda data, *, epochs=1, seed=0: ..., True),
        (lambda data, /, epochs=1, *, seed=0: ..., True),
        (lambda data, epochs=1: ..., True),
        (lambda rows, epochs=1, *, seed=0: ..., True),
    ],
)
def test_a_line_goes_when_a_call_would_break(changed, breaks):
    before, after = (set(surface.call_facts("fit", function)) for function in (fit, changed))
    assert before != after
    assert bool(before - after) == breaks


@pytest.mark.parametrize(
    ("changed", "breaks"),
    [
        (click.Option(["-f", "--format", "--as"], type=click.Choice(["csv", "json"]), default="csv"), False),
        (click.Option(["--format"], type=click.Choice(["csv", "json"]), default="csv"), True),
        (click.Option(["-f", "--format"], type=click.Choice(["csv"]), default="csv"), True),
        (click.Option(["-f", "--format"], type=click.Choice(["csv", "json"]), default="json"), True),
    ],
)
def test_a_line_goes_when_a_command_would_break(changed, breaks):
    option = click.Option(["-f", "--format"], type=click.Choice(["csv", "json"]), default="csv")
    before, after = (
        set(surface.command_facts("c", click.Command("c", params=[o]))) for o in (option, changed)
    )
    assert before != after
    assert bool(before - after) == breaks
