from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
# What each must have found, in its own variables.
CHECKS = {
    "1-quick-start": "dmlsbm.misclustering(truth, model.labels_) < 0.01",
    "2-published-simulations": "max(*two.auto, *three.auto) < 0.02 < 0.2 < two['sum'].min()",
    "3-gene-study": "model.n_clusters_ == right == 8 and error < 0.01",
    "4-groups-over-time": "errors['dynamic'] < 0.02 and model.change_layers_ == [10]",
}


def run(notebook, folder):
    resources = {"metadata": {"path": folder}}
    NotebookClient(notebook, timeout=600, resources=resources).execute()


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_notebook_is_saved_without_outputs_and_runs(path, tmp_path):
    notebook = nbformat.read(path, 4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells.append(nbformat.v4.new_code_cell(f"assert {CHECKS[path.stem]}"))
    run(notebook, tmp_path)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("image/png" in output.get("data", {}) for output in outputs)


def test_progress_shows_in_a_kernel_and_is_then_cleared(tmp_path, monkeypatch):
    code = """
import time
from dmlsbm.display import notebook_progress
from dmlsbm.engine import progress

with notebook_progress(), notebook_progress(), progress.stage("<sorting>", 4):
    time.sleep(0.4)
    progress.advance()
"""
    shown, process = [], NotebookClient.process_message

    def record(client, message, *args):
        shown.append(message["content"].get("data", {}).get("text/html"))
        return process(client, message, *args)

    monkeypatch.setattr(NotebookClient, "process_message", record)
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    run(notebook, tmp_path)
    assert any('value="1" max="4"></progress> &lt;sorting&gt;' in (html or "") for html in shown)
    [output] = notebook.cells[0].outputs
    assert output["data"]["text/html"] == ""
