"""No output takes the place of a file that the command reads, however it comes to read it."""

import shutil
from pathlib import Path

import pytest

FILES = {
    "tree.nwk": "(a,b);",
    "genes.fasta": ">a\nAC\n>b\nAG\n",
    "graphs/DS_A.txt": "1, 2\n2, 1\n",
    "graphs/DS_graph_indicator.txt": "1\n1\n",
    "trees/notes.md": "# Notes",
}


@pytest.fixture(autouse=True)
def files(folder):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    shutil.copy("data.jsonl", "trees/a.jsonl")


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ("fit model.rn tree.nwk --data-option alignment=genes.fasta -o", "genes.fasta"),
        ("fit model.rn trees -o out --checkpoint", "trees/a.jsonl"),
        ("fit model.rn data.jsonl --validation trees -o", "trees/a.jsonl"),
        ("predict fitted.safetensors trees -o", "trees/a.jsonl"),
        ("sample fitted.safetensors trees --data-format jsonl -o", "trees/a.jsonl"),
        ("inspect model.rn graphs -o", "graphs/DS_A.txt"),
    ],
)
def test_it_is_refused(run, command, victim):
    before = Path(victim).read_bytes()
    assert f"would overwrite the input {victim}" in run(f"{command} {victim}", 2).output
    assert Path(victim).read_bytes() == before


def test_a_file_beside_the_data_may_be_replaced(run):
    for _ in range(2):
        run("fit model.rn trees -o trees/fitted.safetensors --epochs 1 --backend reference")
        run("inspect model.rn trees -o trees/network.md")
    assert "Tagger" in Path("trees/network.md").read_text()


def test_a_file_that_a_folder_links_to_is_an_input(run):
    Path("trees/b.jsonl").symlink_to("../data.jsonl")
    assert "would overwrite the input" in run("predict fitted.safetensors trees -o data.jsonl", 2).output
