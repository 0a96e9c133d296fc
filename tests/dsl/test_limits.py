"""Each limit, at its edge and far past it."""

import itertools
import threading

import pytest

from recnet_dsl import LimitError, RecnetError, limits, parse, read_model
from recnet_dsl.limits import Limits, usable_memory
from tests.dsl.helpers import codes, model

START = "input x : real | state h : real | "


def doubling(first, step, last, levels=80):
    return START + " | ".join([first, *(step.format(i + 1, i) for i in range(levels)), last.format(levels)])


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("(", ")"),
        ("tanh(", ")"),
        ("-", ""),
        ("-(", ")"),
        ("x + (", ")"),
        ("x ** ", ""),
        ("if leaf then 0 else ", ""),
    ],
)
def test_nesting(opening, closing):
    assert codes(f"{START}h = {opening * 200}x{closing * 200}") == []
    for depth in (201, 5000):
        with pytest.raises(LimitError, match="`nesting`"):
            model(f"{START}h = {opening * depth}x{closing * depth}")


def test_the_steps_of_a_shift():
    assert len(model(START + "h = q1^-999 q2^-1 x").edges[0].shift.steps) == 1000
    for shift in ("q1^-1000 q2^-1", "q^1e300"):
        with pytest.raises(LimitError, match="`shift_steps`"):
            model(f"{START}h = {shift} x")


@pytest.mark.parametrize(
    "statements",
    [
        doubling("fn f0(v) = v + 1", "fn f{0}(v) = f{1}(v) + f{1}(v)", "h = f{}(x)"),
        doubling("fn f0(v) = v", "fn f{0}(v) = f{1}(f{1}(v))", "h = f{}(x)"),
        doubling("fn f0(v) = v", "fn f{0}(v) = f{1}(f{1}(v))", "const n = f{}(1)"),
        doubling("fn f0(v) = v", "fn f{0}(v) = f{1}(v + v)", "h = f{}(x)"),
        doubling("let a0 = x", "let a{0} = a{1} + a{1}", "h = a{}"),
        doubling("let a0 = [1]", "let a{0} = concat(a{1}, a{1})", "output y : real | y ~ Poisson(a{})"),
        START + "param w : real[10 ** 9] | let a, b = split(w, 10 ** 9)",
        START
        + "h = "
        + "".join(f"sum(k{i} in positions: " for i in range(40))
        + " ".join(f"q[k{i}]^-1" for i in range(40))
        + " x"
        + ")" * 40,
    ],
    ids=range(8),
)
def test_runaway_expansions(statements):
    with pytest.raises(LimitError, match="`operations`"):
        model(statements)


def test_the_count_of_operations(monkeypatch):
    monkeypatch.setattr(limits, "operations", 10)
    assert codes(START + "h = x" + " + x" * 10) == []
    with pytest.raises(LimitError, match="11 operations"):
        model(START + "h = " + "tanh(" * 11 + "x" + ")" * 11)
    with pytest.raises(
        LimitError, match=r"11 operations.*\n.*recnet.limits.operations = .*--limit operations=VALUE"
    ):
        model(START + "h = x" + " + x" * 11)


def test_a_chain_doubles_only_if_each_step_is_used_twice_and_states_cut_it():
    def chain(body, states=()):
        names = [f"state r{i} : real | r{i}" if i in states else f"let r{i}" for i in range(1, 41)]
        steps = " | ".join(f"{name} = step(r{i})" for i, name in enumerate(names))
        return f"{START}fn step(v) = {body} | let r0 = x | {steps} | h = r40"

    assert codes(chain("tanh(1 + 2 * v)")) == []
    with pytest.raises(LimitError, match=r"help: .* make every few values a `state`, or raise the limit"):
        model(chain("v + tanh(v)"))
    assert codes(chain("v + tanh(v)", states=range(8, 41, 8))) == []


def test_rules_too_hard_to_prove_complete(monkeypatch):
    """Seven pigeons in six holes: some two share one, and no short proof of that splits on subjects."""
    monkeypatch.setattr(limits, "operations", 100)
    rules = [
        ", ".join(str(hole) if i in pair else "_" for i in range(7)) + " -> 1"
        for hole in range(6)
        for pair in itertools.combinations(range(7), 2)
    ]
    subjects = ", ".join(f"p{i}" for i in range(7))
    start = (
        f"input {subjects} : categorical(6) | state S : categorical(2) | S = match {subjects} {{\n"
        + "\n".join(rules)
    )
    with pytest.raises(LimitError, match="a rule of `_` only"):
        model(start + "}")
    assert codes(start + "\n_, _, _, _, _, _, _ -> 0 }") == []


def test_long_chains_need_no_stack():
    """A thread with a small stack would crash if the checker recursed through C."""
    lets = " | ".join(f"let a{i} = tanh(a{i + 1})" for i in range(3000))
    texts = [START + "h = x" + " + x" * 5000, f"{START}h = a0[0] | {lets} | let a3000 = [x]"]
    found = []
    previous = threading.stack_size(512 * 1024)
    try:
        thread = threading.Thread(target=lambda: found.extend(map(codes, texts)))
        thread.start()
    finally:
        threading.stack_size(previous)
    thread.join()
    assert found == [[], []]


def test_the_size_of_the_text(tmp_path):
    text = "model M over nodes\n#".ljust(2**20, ".")
    assert parse(text).signature.name == "M"
    (tmp_path / "m.rn").write_text(text + ".")
    for call in (lambda: parse(text[:-1] + "\u00e9"), lambda: read_model(tmp_path / "m.rn")):
        with pytest.raises(LimitError, match="`model_bytes`"):
            call()


def test_huge_numbers():
    for constant in ("9 ** 9 ** 9", "1" + "0" * 5000, "1e308 * 10", "(-8) ** 0.5", "1 // 0"):
        assert codes(f"const n = {constant}") == ["RN004"]
    assert model("const n = 2 ** 64 * 3").signature.constants == (("n", 2.0**64 * 3),)
    with pytest.raises(LimitError, match="`memory`"):
        model("param w : real[10 ** 18]")


@pytest.mark.parametrize(
    ("name", "value"), [("nestng", 1), ("nesting", -1), ("nesting", "9"), ("nesting", 1.5), ("nesting", True)]
)
def test_limits_refuse_what_they_cannot_be(name, value):
    with pytest.raises(RecnetError, match="nesting"):
        setattr(Limits(), name, value)


@pytest.mark.parametrize(
    "files",
    [
        {
            "proc/self/cgroup": "0::/a/b\n",
            "sys/fs/cgroup/a/b/memory.max": "max\n",
            "sys/fs/cgroup/a/memory.max": "4096\n",
        },
        {
            "proc/self/cgroup": "3:cpu:/x\n2:memory:/gone\n",
            "sys/fs/cgroup/memory/memory.limit_in_bytes": "4096\n",
        },
    ],
)
def test_memory_follows_the_cgroup(tmp_path, files):
    assert usable_memory(tmp_path) > 4096
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content)
    assert usable_memory(tmp_path) == 4096


def test_memory_is_half_of_the_address_space(monkeypatch):
    resource = pytest.importorskip("resource")
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8192, resource.RLIM_INFINITY))
    assert Limits().memory == 4096
