import json
from pathlib import Path

import numpy as np
import pytest

import recnet
from tests.model.test_hidden import WEATHER

SLOW = "--backend reference"


@pytest.fixture
def fitted(run):
    Path("weather.rn").write_text(WEATHER)
    Path("days.jsonl").write_text(
        '{"nodes": {"Y": [0, 0, 2, 1, 2], "sky": [null, null, null, "dry", null]}}\n'
    )
    result = run(f"fit weather.rn days.jsonl -o weather --epochs 3 --tolerance 0 --method em {SLOW}")
    assert "finished after 3 epochs" in result.stderr
    return recnet.load("weather", backend="reference"), recnet.read("days.jsonl")


@pytest.mark.parametrize(
    ("flags", "query", "options"),
    [
        ("--what posteriors", "posteriors", {}),
        ("--what posteriors --given Y", "posteriors", {"given": ["Y"]}),
        ("--what posteriors --inference mean-field", "posteriors", {"inference": "mean-field"}),
        ("--what filter", "filter", {}),
    ],
)
def test_marginals(run, fitted, flags, query, options):
    model, data = fitted
    rows = json.loads(run(f"predict weather days.jsonl {flags} {SLOW}").stdout)["nodes"]["X"]
    np.testing.assert_allclose(
        [[r["dry"], r["wet"]] for r in rows], getattr(model, query)(data, **options)["X"]
    )


def test_decode_and_score(run, fitted):
    model, data = fitted
    decoded = json.loads(run(f"predict weather days.jsonl --what decode {SLOW}").stdout)
    assert decoded["nodes"]["X"] == model.decode(data)["X"].tolist()
    scores = json.loads(run(f"score weather days.jsonl --given X --format json {SLOW}").stdout)
    assert scores == model.score(data, given=["X"])
    refused = run(f"predict fitted.safetensors data.jsonl --what decode {SLOW}", status=1)
    assert "no hidden state" in refused.stderr


def test_sample(run, fitted):
    model, data = fitted
    run(f"sample weather days.jsonl --seed 3 -o drawn.jsonl {SLOW}")
    assert recnet.read("drawn.jsonl").to_records() == model.sample(data, seed=3).to_records()
    assert run(f"sample weather days.jsonl --seed 3 {SLOW}").stdout == Path("drawn.jsonl").read_text()
