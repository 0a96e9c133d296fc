from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell

TUTORIAL = Path(__file__).resolve().parents[2] / "examples/truth/tutorial.ipynb"
TEXT = TUTORIAL.with_name("truth.rn").read_text()
SIZED = TEXT.replace("real[32]", "real[n]") + "const n = 2\n"
FURTHER = {
    "wrong": f"%%recnet model\n{TEXT.replace('q2', 'q3')}",
    "kept": "print(model)",
    "named": f"%%recnet --set n=3 --backend reference --dtype float64  # small\n{SIZED}",
    "used": "print(Truth.params['h_bias'].shape, Truth.dtype)",
    "misused": f"%%recnet --set n\n{SIZED}",
    "warned": f"%%recnet --check\n{TEXT}param idle : real",
}


def test_the_tutorial_is_stored_without_outputs_and_has_the_example_model():
    cells = [cell for cell in nbformat.read(TUTORIAL, 4).cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    assert [cell.source.partition("\n")[2] for cell in cells if "%%" in cell.source] == [TEXT.rstrip()]


def test_the_tutorial_and_the_magic_in_a_kernel(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    notebook = nbformat.read(TUTORIAL, 4)
    own = [cell for cell in notebook.cells if cell.cell_type == "code"]
    further = {name: new_code_cell(source) for name, source in FURTHER.items()}
    notebook.cells += further.values()
    resources = {"metadata": {"path": TUTORIAL.parent}}
    NotebookClient(notebook, timeout=600, allow_errors=True, resources=resources).execute()

    outputs = [output for cell in own for output in cell.outputs]
    assert [output for output in outputs if output.output_type != "execute_result"] == []
    assert sum('class="recnet' in output.data.get("text/html", "") for output in outputs) == 5
    assert float(outputs[-1].data["text/plain"].rpartition(" ")[2].rstrip(")")) == pytest.approx(1, abs=0.2)

    (error,) = further["wrong"].outputs
    assert error.traceback[:2] == [
        "error[RN105]: `q3` names a third child, but nodes have at most 2",
        " --> <cell>:9:22",
    ]
    assert error.traceback[-1].startswith("help:")
    assert "float32, compiled" in further["kept"].outputs[0].text
    assert further["used"].outputs[0].text == "(3,) float64\n"
    assert "--set takes NAME=NUMBER" in further["misused"].outputs[0].text
    assert further["warned"].outputs[0].text.startswith("warning[")
