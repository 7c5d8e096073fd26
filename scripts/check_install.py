"""Installs skdl as a user would, and runs a search with it: ``python scripts/check_install.py``.

The last commit is installed twice, from a wheel and from a git URL, each time into a new
environment outside the checkout and without extras. Uncommitted changes take no part.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SOURCES = ("wheel", "git")

FIRST_PROGRAM = """
import sys
from pathlib import Path

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import skdl

package = Path(skdl.__file__).resolve().parent
assert package.is_relative_to(Path(sys.prefix).resolve()), f"skdl came from {package}"
assert (package / "py.typed").is_file(), "py.typed was not installed"
for name in skdl.__all__:
    getattr(skdl, name)

moods = {"good": 1, "great": 1, "bad": 0, "dull": 0}
nouns = ["film", "book", "play", "song", "meal", "game"]
texts, labels = zip(*[(f"a {mood} {noun}", moods[mood]) for noun in nouns for mood in moods])
network = skdl.CNNClassifier(epochs=40, learning_rate=0.01, random_state=0)
pipeline = Pipeline([("words", skdl.SequenceVectorizer()), ("net", network)])
search = GridSearchCV(pipeline, {"net__units": [8, 16]}, cv=2, error_score="raise")
predicted = search.fit(list(texts), list(labels)).predict(["a great day", "a dull day"]).tolist()
assert predicted == [1, 0], f"predicted {predicted}"
print(f"skdl {skdl.__version__} ran a search; its best score is {search.best_score_:.2f}")

try:
    skdl.HistoryDisplay.from_estimator(search)
except ImportError as error:
    assert "[plot]" in str(error), f"no install command in: {error}"
else:
    raise AssertionError("matplotlib was installed without the extra")
"""


def run(*command: str | Path, folder: Path) -> None:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    if subprocess.run(command, cwd=folder, env=environment).returncode:
        sys.exit(f"Failed: {' '.join(map(str, command))}")


def check(source: str, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    python = folder / "venv" / ("Scripts" if os.name == "nt" else "bin") / "python"
    pip = (python, "-m", "pip", "--quiet")
    requirement: str | Path = f"git+{CHECKOUT.as_uri()}"
    if source == "wheel":
        # From a clone, so that no stale build folder gets into the wheel.
        run("git", "clone", "--quiet", CHECKOUT, "clone", folder=folder)
        run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", folder / "clone", folder=folder)
        (requirement,) = folder.glob("dist/*.whl")
    run(*pip, "install", "--no-compile", requirement, folder=folder)
    run(*pip, "check", folder=folder)
    (folder / "first_program.py").write_text(FIRST_PROGRAM, encoding="utf-8")
    run(python, "first_program.py", folder=folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SOURCES, help="check just this way to install")
    only = parser.parse_args().only
    for source in [only] if only else SOURCES:
        print(f"Installing from {source}", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            check(source, Path(folder))


if __name__ == "__main__":
    main()
