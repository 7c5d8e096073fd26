"""Runs the code in the README and the manual, and holds the reference to the package."""

import ast
import inspect
import os
import re
from pathlib import Path

import pytest

import skdl
from examples.datasets import glove_vectors

ROOT = Path(__file__).parent.parent
README, MANUAL = ROOT / "README.md", sorted((ROOT / "docs").glob("*.md"))


def blocks(page, language):
    """Each block's source, moved down to its line in the page, for the sake of tracebacks."""
    text = page.read_text(encoding="utf-8")
    found = re.finditer(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in found]


def on_pages_with(language, pages):
    pages = [page for page in pages if blocks(page, language)]
    assert pages, f"No page has a {language} block."
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.slow
@on_pages_with("python", MANUAL)
def test_code_runs(page, tmp_path, monkeypatch, request):
    monkeypatch.chdir(tmp_path)
    sources = blocks(page, "python")
    if any("Display" in source for source in sources):
        pyplot = pytest.importorskip("matplotlib.pyplot")
        pyplot.switch_backend("Agg")
        request.addfinalizer(lambda: pyplot.close("all"))
    if any('format="onnx"' in source for source in sources):
        pytest.importorskip("onnxruntime")
        pytest.importorskip("tf2onnx")
    namespace = {"__name__": "__main__"}
    for source in sources:
        exec(compile(source, page, "exec"), namespace)


@on_pages_with("py", [README, *MANUAL])
def test_code_that_cannot_run_here_parses_and_imports_real_names(page):
    for source in blocks(page, "py"):
        for node in ast.walk(ast.parse(source, page)):
            if isinstance(node, ast.ImportFrom) and node.module == "skdl":
                assert {alias.name for alias in node.names} <= set(skdl.__all__)


def test_the_readmes_code_needs_neither_the_clone_nor_an_extra():
    tree = ast.parse("".join(blocks(README, "python") + blocks(README, "py")))
    modules = [
        getattr(node, "module", alias.name)
        for node in ast.walk(tree)
        if isinstance(node, ast.Import | ast.ImportFrom)
        for alias in node.names
    ]
    assert {name.split(".")[0] for name in modules} <= {"numpy", "pandas", "sklearn", "skdl"}


@pytest.mark.slow
def test_the_readmes_search_prints_what_is_shown(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec(compile("".join(blocks(README, "python")), README, "exec"), {})
    printed, shown = capsys.readouterr().out.split(), blocks(README, "text")[0].split()
    # Another processor may round otherwise, and so prefer another candidate.
    assert printed[:-1:2] == shown[:-1:2]
    assert float(printed[-1]) == pytest.approx(float(shown[-1]), abs=0.015)


@pytest.mark.skipif("SKDL_DATA" not in os.environ, reason="needs the files in SKDL_DATA")
@pytest.mark.slow
def test_the_readmes_text_example_on_real_vectors(capsys):
    source = blocks(README, "py")[0]
    exec(source.replace('"glove-wiki-gigaword-50"', repr(glove_vectors())), {})
    assert source.endswith(f"# {capsys.readouterr().out}")


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert sorted(re.findall(r":: skdl\.(\w+)", reference)) == sorted(skdl.__all__)


@pytest.mark.parametrize("name", skdl.__all__)
def test_the_docstring_describes_every_parameter(name):
    public = getattr(skdl, name)
    section = re.search(r"Parameters\n-+\n(.*?)(\n\n\w+\n-+\n|\Z)", inspect.getdoc(public), re.S)
    entries = re.findall(r"^\**(\w[\w, ]*?)(?: : .*)?\n +\S", section[1], re.MULTILINE)
    assert set(", ".join(entries).split(", ")) == set(inspect.signature(public).parameters)


def test_the_stated_limits_are_the_real_ones():
    from skdl.estimators.cnn import MAX_FIXED_FILTERS, MAX_KERNEL_SIZE
    from skdl.estimators.parameters import MAX_LAYERS, MAX_MEMBERS, MAX_UNITS
    from skdl.forecasting.forecaster import MAX_STEPS
    from skdl.networks.stack import MAX_WEIGHTS
    from skdl.plotting.grid import MAX_VALUES
    from skdl.text.sequences import MAX_ID

    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    stated = [int(number.replace(",", "")) for number in re.findall(r"\| ([\d,]+) \|\n", page)]
    networks = [MAX_LAYERS, MAX_UNITS, MAX_KERNEL_SIZE, MAX_MEMBERS, MAX_FIXED_FILTERS, MAX_WEIGHTS]
    assert stated == [*networks, MAX_ID, MAX_STEPS, MAX_VALUES]
