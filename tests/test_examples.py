import os
import re
from importlib import import_module
from pathlib import Path

import pytest

from examples import datasets

pytestmark = pytest.mark.slow

pyplot = pytest.importorskip("matplotlib.pyplot")

DATA = os.environ.get("SKDL_DATA")
needs_data = pytest.mark.skipif(not DATA, reason="needs SKDL_DATA")
needs_images = pytest.mark.skipif(
    not DATA
    or not (datasets.DEBIAN_FASHION_MNIST.is_dir() or any(Path(DATA).glob("train-images-idx3*"))),
    reason="needs SKDL_DATA and Fashion-MNIST",
)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Runs an example at its small size in an empty folder, and returns what it printed."""
    if DATA:
        monkeypatch.setenv("SKDL_DATA", str(Path(DATA).resolve()))
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("Agg")

    def run(name):
        import_module(f"examples.{name}").main(small=True)
        return capsys.readouterr().out

    yield run
    pyplot.close("all")


def figures(output):
    """The lines of the form "label: number"."""
    return {label: float(n) for label, n in re.findall(r"^(.+): (-?[\d.]+)$", output, re.MULTILINE)}


def saved_axes(name):
    assert pyplot.imread(name)[..., :3].std() > 0.05, "the picture is blank"
    return pyplot.gcf().axes


def test_demo(run):
    output = run("demo")
    rows = re.findall(r"^ +\d+ +(\w+)Classifier +1 +16 +([\d.]+)", output, re.MULTILINE)
    assert sorted(family for family, _ in rows) == ["CNN", "Dense", "LSTM"]
    scores = [float(score) for _, score in rows]
    assert scores == sorted(scores, reverse=True)
    assert scores[-1] > 0.5
    assert figures(output)["The best, on 450 held-out digits"] > 0.9


@needs_data
def test_sentiment(run):
    accuracy, praise, blame = figures(run("sentiment")).values()
    assert accuracy > 0.7
    assert praise > 0.5 > blame
    assert "units" in saved_axes("sentiment.png")[0].get_xlabel()


@needs_data
def test_glove_text(run):
    linear, cnn, lstm, best, marvellous, shoddy = figures(run("glove_text")).values()
    assert min(cnn, lstm) > 0.57
    assert min(linear, best) > 0.7
    assert not re.search("marvellous|shoddy", " ".join(datasets.load_sentences()[0]).lower())
    assert marvellous > shoddy + 0.2


@needs_images
def test_fashion_mnist(run):
    dense, cnn = figures(run("fashion_mnist")).values()
    assert min(dense, cnn) > 0.65
    titles = [ax.get_title() for ax in saved_axes("fashion_mnist.png")]
    assert [title.split(",")[0] for title in titles] == ["Dense", "CNN"]


@needs_data
def test_house_prices(run):
    errors = figures(run("house_prices"))
    assert 20_000 < errors["Network"] < 0.65 * errors["Always the median price"]
    (ax,) = saved_axes("house_prices.png")
    assert ax.get_ylim()[0] > 10_000  # dollars, not standardized units


@needs_data
def test_topics(run):
    assert min(figures(run("topics")).values()) > 0.6
    plain, _, balanced = (ax.images[0].get_array() for ax in saved_axes("topics.png"))
    assert plain.shape == (6, 6)
    assert plain.sum() == balanced.sum() == 500
    assert balanced[:, 0].sum() > plain[:, 0].sum()  # the rare class is predicted more often


@needs_images
def test_autoencoder_vs_pca(run):
    pca, autoencoder = figures(run("autoencoder_vs_pca")).values()
    assert autoencoder < 0.9 * pca
    for plane in saved_axes("autoencoder_vs_pca.png")[:2]:
        assert plane.collections[0].get_offsets().shape == (500, 2)


@needs_images
def test_feature_maps(run):
    assert figures(run("feature_maps"))["Test accuracy"] > 0.55
    shapes = [image.get_size() for ax in saved_axes("feature_maps.png") for image in ax.images]
    assert shapes == [(28, 28)] * 9 + [(14, 14)] * 8


@needs_data
def test_temperatures(run):
    errors = figures(run("temperatures"))
    assert errors.pop("last value") == 1.953
    assert list(errors) == ["ridge", "rnn", "gru", "lstm"]
    assert max(errors.values()) < 1.9
    assert len(saved_axes("temperatures.png")[0].lines) == 5


def test_custom_model(run):
    narrow, wide, best = figures(run("custom_model")).values()
    assert wide > narrow > 0.2
    assert best > 0.8


def test_nested_cv(run):
    claimed, nested, fresh, flattery = figures(run("nested_cv")).values()
    assert flattery == pytest.approx(claimed - nested, abs=0.002)
    assert claimed > fresh > 0.55


@needs_data
def test_raw_table(run):
    found = figures(run("raw_table"))
    assert found["Accuracy"] > 0.85 and found["Brier score"] < 0.1
    assert min(found["body_mass_g"], found["bill_depth_mm"]) > found["year"]
