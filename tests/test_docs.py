"""The manual's examples run as written, and its links lead somewhere."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
def test_examples_run(page, tmp_path):
    """A page's examples share a folder, and run in their order."""
    blocks = examples(page)
    if not shutil.which("sh") and any(language == "sh" for language, _ in blocks):
        pytest.skip("there is no shell")
    steps = [
        code if language == "python" else f"subprocess.run(['sh', '-ec', {code!r}], check=True)"
        for language, code in blocks
    ]
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(["import subprocess", *steps])],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "MPLBACKEND": "Agg"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", [*PAGES, *ROOT.glob("deploy/**/*.md")], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_public_signatures_can_be_shown():
    import dmlsbm

    public = [getattr(dmlsbm, name) for name in dmlsbm.__all__]
    members = [getattr(kind, name) for kind in public for name in getattr(kind, "__dict__", ())]
    functions = [each for each in public + members if inspect.isroutine(each) and callable(each)]
    assert len(list(map(inspect.signature, functions))) > 20


def test_the_readme_example_has_three_groups():
    import dmlsbm

    assert dmlsbm.MultilayerSBM(random_state=0).fit(ROOT / "docs" / "example.csv").n_clusters_ == 3


@pytest.mark.parametrize("old", ["", "old\n"])
def test_a_benchmark_replaces_its_own_table_alone(tmp_path, old):
    from benchmarks.manual import replace_table

    page, other = tmp_path / "page.md", "<!-- table b -->\nkept\n<!-- end -->\n"
    page.write_text(f"<!-- table a -->\n{old}<!-- end -->\n{other}")
    replace_table("a", [r"| \1 |"], tmp_path)
    assert page.read_text() == f"<!-- table a -->\n\n| \\1 |\n\n<!-- end -->\n{other}"
    with pytest.raises(SystemExit, match="0 pages"):
        replace_table("c", [], tmp_path)
