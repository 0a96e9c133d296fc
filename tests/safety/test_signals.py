"""A signal handler may call a model while its own thread is inside another call."""

import copy
import signal

import numpy as np
import pytest

from recnet.runtime.executor import Call
from tests.compiler.agreement import assert_close
from tests.safety.test_threads import hidden, neural


def fitted(model, data):
    model.fit(data, epochs=2, method="gradient", batch_size=8, seed=0)
    return dict(model.params)


@pytest.mark.parametrize("make", [neural, hidden])
@pytest.mark.parametrize(
    "outer",
    [
        lambda model, data: {"logs": model.log_likelihood(data)},
        lambda model, data: model.gradient(data),
        fitted,
    ],
)
def test_a_call_at_the_worst_moment_changes_neither_answer(make, outer, monkeypatch):
    model, data = make()
    few, answers, inside = data[np.array([2, 0])], [], []
    expected, wanted = outer(copy.deepcopy(model), data), model.gradient(few)
    point = Call.point

    def point_and_signal(call, wanted):
        point(call, wanted)
        if not inside:
            signal.raise_signal(signal.SIGUSR1)

    def handler(*_):
        inside.append(True)
        answers.append(model.gradient(few))
        inside.clear()

    monkeypatch.setattr(Call, "point", point_and_signal)
    before = signal.signal(signal.SIGUSR1, handler)
    try:
        found = outer(model, data)
    finally:
        signal.signal(signal.SIGUSR1, before)
    assert_close(found, expected, 0)
    assert answers
    for answer in answers:
        assert_close(answer, wanted, 0)
