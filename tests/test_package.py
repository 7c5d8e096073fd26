import ast
import subprocess
import sys
from pathlib import Path

import pytest

import skdl

ROOT = Path(skdl.__file__).parent
FRAMEWORKS = ("keras", "tensorflow", "jax", "torch", "scikeras", "skdl.backend")
EXTRAS = ("onnxruntime", "tokenizers", "huggingface_hub")
FORBIDDEN = {
    "graph": ("sklearn", "skdl.estimators", "skdl.networks", "skdl.text", "skdl.engine"),
    "engine": ("sklearn", "skdl.estimators", "skdl.networks", "skdl.text", "skdl.storage"),
    "networks": ("sklearn", "skdl.estimators", "skdl.engine", "skdl.text", "skdl.storage"),
    "estimators": ("skdl.forecasting", "skdl.plotting", "tensorflow", "jax", "torch"),
    "text": (*FRAMEWORKS, "skdl.estimators", "skdl.engine", "skdl.networks"),
    "forecasting": (*FRAMEWORKS, "skdl.estimators", "skdl.engine", "skdl.networks"),
    "plotting": (*FRAMEWORKS, "skdl.estimators", "skdl.engine", "skdl.networks"),
}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def importers(folder, *modules):
    return {
        path.relative_to(ROOT).as_posix()
        for path in folder.rglob("*.py")
        for name in imports(path)
        if any(f"{name}.".startswith(f"{module}.") for module in modules)
    }


@pytest.mark.parametrize("package", FORBIDDEN)
def test_imports_go_one_way(package):
    assert (ROOT / package).is_dir()
    assert importers(ROOT / package, *FORBIDDEN[package]) == set()


def test_the_ready_made_estimators_do_not_import_the_wrappers():
    users = importers(ROOT, "skdl.estimators.wrappers")
    assert {path for path in users if not path.startswith("estimators/wrappers/")} == {
        "__init__.py"
    }


def test_unsteady_dependencies_are_confined():
    assert importers(ROOT, "sklearn.callback") == {"estimators/progress.py"}
    assert importers(ROOT, "scikeras") == {"estimators/wrappers/scikeras_base.py"}


def test_no_private_module_of_keras_or_scikit_learn_is_imported():
    paths = [path for path in ROOT.rglob("*.py") if path != ROOT / "compat.py"]
    names = {name for path in paths for name in imports(path)}
    foreign = {name for name in names if name.startswith(("keras.", "sklearn."))}
    private = {name for name in foreign if "._" in name or name.startswith("keras.src")}
    assert private <= {"sklearn.utils._safe_indexing"}  # documented, despite its name


def test_only_the_networks_need_a_back_end():
    script = (
        "import sys, skdl\n"
        "skdl.SequenceVectorizer().fit(['a b']), skdl.GloveVectorizer, skdl.Forecaster\n"
        "skdl.ContextualVectorizer(), skdl.TokenVectors\n"
        "skdl.ChannelScaler, skdl.HistoryDisplay, skdl.load_vectors\n"
        f"print([name for name in {FRAMEWORKS + EXTRAS} if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


@pytest.mark.parametrize("name", skdl.__all__)
def test_public_names_resolve(name):
    assert getattr(skdl, name).__name__ == name


def test_unknown_name():
    with pytest.raises(AttributeError, match="DenseClassifer"):
        skdl.DenseClassifer  # noqa: B018
