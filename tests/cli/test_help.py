"""`--help`, `--version` and shell completion."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import recnet
import recnet.library
from recnet.cli import main
from recnet.cli.examples import EXAMPLES
from tests.generation.models import COUNTED, GRAMMAR

REVIEWS = "(4 (3 good) (2 film))\n(0 (1 bad) (2 film))\n(1 (2 not) (3 (3 good) (2 acting)))\n"


def complete(line):
    """What bash is offered at the end of `line`."""
    words = {"COMP_WORDS": f"recnet {line}", "COMP_CWORD": str(line.count(" ") + 1)}
    result = CliRunner().invoke(main, [], env={"_RECNET_COMPLETE": "bash_complete", **words})
    assert result.exit_code == 0, result.output
    return result.stdout.split()


def test_the_version(run):
    assert run("--version").stdout == f"recnet {recnet.__version__}\n"


@pytest.mark.parametrize("name", main.commands)
def test_each_help_has_examples_that_parse(run, name):
    shown, command = run(f"{name} --help").stdout, main.commands[name]
    for _, line in EXAMPLES[name]:
        assert f" {line}\n" in shown
        words = shlex.split(line.partition(" > ")[0])
        assert words[:2] == ["recnet", name]
        command.make_context(name, words[2:])


def test_no_summary_is_cut_short(run):
    assert "...\n" not in run("--help").stdout.partition("Commands:")[2]


@pytest.mark.full
@pytest.mark.skipif(not shutil.which("dot"), reason="one example needs Graphviz")
def test_the_examples_run(run):
    for name in ("train.txt", "dev.txt", "test.txt"):
        Path(name).write_text(REVIEWS)
    Path("in.nwk").write_text("(a:1,b:2);")
    gtr = recnet.compile_source(recnet.library.text("gtr"), backend="reference")
    gtr.prepare(recnet.read("in.nwk"))
    gtr.save("gtr.safetensors")
    Path("points.csv").write_text("y\n1\n2\n4\n")
    text = "model M over sequences\noutput y : real\nparam a : real\ny ~ Normal(a, 1)\n"
    (mean := recnet.compile_source(text)).fit(recnet.read("points.csv"))
    mean.save("small.safetensors")
    pytest.importorskip("rdkit")
    pytest.importorskip("matplotlib")
    for name in ("all.csv", "new.csv"):
        Path(name).write_text("smiles,y\n" + "".join(f"C1{'C' * size}C1,{size}\n" for size in range(1, 11)))
    mpnn = recnet.compile_source(recnet.library.text("dmpnn"), constants={"n": 8})
    mpnn.prepare(recnet.read("all.csv"))
    mpnn.save("mpnn.safetensors")
    ring = [(node, (node + 1) % 10) for node in range(10)]
    recnet.write(recnet.Structures.from_edges(ring, nodes={"label": range(10)}), "graph.jsonl")
    Path("questions.txt").write_text("x y\nz\n")
    for name, text in (("parser", COUNTED), ("grammar", GRAMMAR)):
        recnet.compile_source(text, backend="reference").save(f"{name}.safetensors")
    for examples in EXAMPLES.values():
        for _, line in examples:
            command, _, output = line.removeprefix("recnet ").partition(" > ")
            printed = run(command).stdout
            if output:
                Path(output).write_text(printed)


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("pre", ["plain,predict"]),
        ("compile --po", ["plain,--portable"]),
        ("compile mo", ["file,mo"]),
        ("compile model.rn -o ", ["dir,"]),
        ("fit model.rn a.txt b", ["file,b"]),
        ("fit model.rn a.txt --validation ", ["file,"]),
        ("data ", ["file,"]),
        ("generate fitted.safetensors qu", ["file,qu"]),
        ("inspect model.rn da", ["file,da"]),
        ("inspect model.rn --format js", ["plain,json"]),
        ("predict fitted.safetensors x --data-format con", ["plain,conllu"]),
        (
            "new tree_",
            ["plain,tree_attention", "plain,tree_grammar", "plain,tree_lstm", "plain,tree_to_tree"],
        ),
        ("explain rn104", ["plain,RN104"]),
        ("check --limit nes", ["plain,nesting="]),
        ("fit --set broken --epochs ", []),
    ],
)
def test_completion(line, offers):
    assert complete(line) == offers


SHELLS = {
    "bash": 'eval "$(_RECNET_COMPLETE=bash_source recnet)"; COMP_WORDS=(recnet new tree_l); COMP_CWORD=2; '
    '_recnet_completion recnet; echo "${COMPREPLY[@]}"',
    # Outside its line editor zsh has nowhere to put offers, so these two functions stand in for it.
    "zsh": "compdef() { :; }; _describe() { print -r -- ${(P)${@[3]}}; }; "
    "words=(recnet new tree_l); CURRENT=3; "
    'eval "$(_RECNET_COMPLETE=zsh_source recnet)"; _recnet_completion',
    "fish": "_RECNET_COMPLETE=fish_source recnet | source; complete -C 'recnet new tree_l'",
}


@pytest.mark.parametrize("shell", SHELLS)
def test_a_real_shell_completes(shell, folder):
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    (folder / "recnet-bin").mkdir()
    launcher = folder / "recnet-bin" / "recnet"
    launcher.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m recnet "$@"\n')
    launcher.chmod(0o755)
    environment = os.environ | {"PATH": f"{launcher.parent}:{os.environ['PATH']}", "HOME": str(folder)}
    done = subprocess.run([shell, "-c", SHELLS[shell]], env=environment, capture_output=True, text=True)
    assert done.stdout.startswith("tree_lstm"), done.stderr
