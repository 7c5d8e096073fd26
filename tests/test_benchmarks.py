import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

from benchmarks import accuracy, harness, report
from benchmarks.contenders import CONTENDERS
from benchmarks.flops import row_flops, training_flops
from benchmarks.inputs import Data
from benchmarks.workloads import WORKLOADS, Network

pytestmark = pytest.mark.slow

RANDOM = np.random.default_rng(0)
TEXTS = ["a good film", "a bad and dull film"] * 10
LABELS = np.array([1, 0] * 10)
TINY_DATA = {
    "housing": Data(RANDOM.random((20, 4), np.float32), RANDOM.random(20, np.float32)),
    "text-cnn": Data(TEXTS, np.arange(20) % 3),
    "text-lstm": Data(TEXTS, LABELS),
    "series-lstm": Data(RANDOM.random((20, 6, 1), np.float32), RANDOM.random(20, np.float32)),
    "fashion-cnn": Data(RANDOM.random((20, 8, 8, 1), np.float32), np.arange(20) % 3),
}


@pytest.fixture(autouse=True)
def tiny_files(tmp_path, monkeypatch):
    monkeypatch.setenv("SKDL_DATA", str(tmp_path))
    monkeypatch.setenv("SKDL_CACHE", str(tmp_path / "cache"))
    words = ["a", "good", "bad", "and", "dull", "film"]
    vectors = "".join(f"{word} {number} 0.5 -1\n" for number, word in enumerate(words))
    (tmp_path / "glove.6B.50d.txt").write_text(vectors)
    (tmp_path / "sentiment_labelled").mkdir()
    rows = "".join(f"{text}\t{label}\n" for text, label in zip(TEXTS, LABELS, strict=True))
    (tmp_path / "sentiment_labelled/imdb_labelled.txt").write_text(rows)


def fitted_net(contender_name, name):
    workload, contender = WORKLOADS[name], CONTENDERS[contender_name]
    data = contender.prepare(workload, TINY_DATA[name])
    network = replace(workload.candidates()[-1], epochs=1)
    return contender.pipeline(workload, network, data).fit(data.X, data.y)["net"]


def layers_after_embedding(model):
    """Weight shapes, less the embedding table, whose vocabulary is up to the contender."""
    layers = [layer for layer in model.layers if layer.weights and not hasattr(layer, "embeddings")]
    return [[tuple(weight.shape) for weight in layer.weights] for layer in layers]


@pytest.mark.parametrize("name", TINY_DATA)
def test_skdl_builds_the_network_of_its_peers(name):
    expected = layers_after_embedding(fitted_net("skdl-wrapper", name).model_)
    assert layers_after_embedding(fitted_net("skdl", name).model_) == expected


@pytest.mark.parametrize("name", TINY_DATA)
def test_torch_and_keras_networks_are_of_one_size(name):
    pytest.importorskip("skorch")
    from benchmarks.keras_peer import build

    workload = WORKLOADS[name]
    data = CONTENDERS["skorch"].prepare(workload, TINY_DATA[name])
    meta, network = {"X_shape_": data.X.shape}, workload.candidates()[-1]
    model = build(meta, network, data.outputs, "linear", data.embedding)
    weights = dict(fitted_net("skorch", name).module_.named_parameters())
    weights.pop("lstm.bias_hh_l0", None)  # PyTorch keeps an LSTM's bias as two that it adds
    assert sum(weight.numel() for weight in weights.values()) == model.count_params()


def test_peers_get_the_vectors_of_just_the_words_in_use():
    data = Data(["Good film", "a good new film"], LABELS[:2]).as_word_ids()
    assert data.X.tolist() == [[1, 2, 0, 0], [3, 1, 4, 2]]
    assert data.embedding.shape == (5, 3)
    assert data.embedding[:4].tolist() == [[0, 0, 0], [1, 0.5, -1], [5, 0.5, -1], [0, 0.5, -1]]


def test_flops_follow_the_weights():
    dense = Network(units=128, epochs=1, batch_size=1)
    assert row_flops(dense, (784,), 10) == 2 * (2 * 784 * 128 + 3 * 128 * 10)
    image = WORKLOADS["fashion-cnn"].network
    first, second, last = 28 * 28 * 9 * 32, 14 * 14 * 9 * 32 * 64, 7 * 7 * 64 * 10
    assert row_flops(image, (28, 28, 1), 10) == 2 * (2 * first + 3 * second + 3 * last)

    housing = WORKLOADS["housing"]
    total = training_flops(housing, TINY_DATA["housing"], [housing.network], best=0)
    rows_in_folds_and_refit = 2 * 20 + 20
    assert total == 20 * rows_in_folds_and_refit * row_flops(housing.network, (4,), 1)


def test_children_get_a_new_cache_and_no_blas_settings(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    monkeypatch.setenv("OPENBLAS_L2_SIZE", "512")
    text = "$OPENBLAS_CORETYPE $OPENBLAS_L2_SIZE|$SKDL_DATA|$SKDL_CACHE"
    blas, data, cache = harness.in_fresh_process("os.path:expandvars", text).split("|")
    assert blas == "$OPENBLAS_CORETYPE $OPENBLAS_L2_SIZE"
    assert data == os.environ["SKDL_DATA"]
    assert cache != os.environ["SKDL_CACHE"]


@pytest.mark.parametrize(
    ("times", "options", "runs", "median"),
    [
        ([3, 9, 4], [], [3, 9, 4], 4),
        ([61, 1, 1], [], [61], 61),
        ([61, 63, 1], ["--runs", "2"], [61, 63], 62),
    ],
)
def test_short_runs_are_repeated(monkeypatch, tmp_path, times, options, runs, median):
    answers = iter([{"hardware": "any"}, *({"seconds": time} for time in times)])
    monkeypatch.setattr(harness, "in_fresh_process", lambda *_, **__: next(answers))
    out = tmp_path / "speed.json"
    harness.run_suite("speed", {"task": {"mlp": None}}, ["--out", str(out), *options])
    entry = {"median": {"seconds": median}, "runs": runs, "hardware": "any"}
    assert harness.read_results(out) == {"task": {"mlp": entry}}


def test_contenders_take_turns(monkeypatch):
    order = []

    def run(function, *arguments, **_):
        order.extend(arguments[2:3])
        return {"seconds": 61 if "slow" in arguments else 1}

    monkeypatch.setattr(harness, "in_fresh_process", run)
    monkeypatch.setattr(harness, "store", lambda *_: None)
    harness.run_suite("speed", {"task": dict.fromkeys(["a", "slow", "b"])}, [])
    assert order == ["a", "slow", "b", "a", "b", "a", "b"]


def test_speed_keeps_earlier_results_and_goes_on_after_a_failure(tmp_path, capsys):
    pytest.importorskip("psutil")
    from benchmarks.speed import SUITE

    out = tmp_path / "speed.json"
    harness.store(out, "sentences", "skorch", {"runs": [1.0]})
    arguments = ["imdb-sparse", "sentences", "--contenders", "mlp", "--smoke", "--out", str(out)]
    assert harness.run_suite("speed", SUITE, arguments) == 1
    assert "imdb.csv.gz is not downloaded for you" in capsys.readouterr().out
    (results,) = harness.read_results(out).values()
    assert results["skorch"] == {"runs": [1.0]}
    assert {"seconds", "score", "added_mb", "import_seconds"} <= results["mlp"]["median"].keys()
    assert "scikit-learn" in results["mlp"]["versions"]


def test_memory_gauge_sees_a_peak_that_has_passed():
    pytest.importorskip("psutil")
    from benchmarks.meters import measured

    with measured() as figures:
        np.sort(RANDOM.random(10_000_000), kind="stable")
    assert figures["added_mb"] > 80


def test_accuracy_stores_every_seed(tmp_path):
    out = tmp_path / "accuracy.json"
    assert accuracy.main(["sentences-linear", "--seeds", "3", "4", "--out", str(out)]) == 0
    seeds = harness.read_results(out)["sentences-linear"]
    assert {seed: entry["score"] for seed, entry in seeds.items()} == {"3": 1.0, "4": 1.0}


def test_accuracy_needs_no_optional_package():
    absent = ["tensorflow", "scikeras", "pooch", "psutil", "skorch"]
    code = f"import sys; sys.modules.update(dict.fromkeys({absent})); import benchmarks.accuracy"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=harness.ROOT)


def test_unknown_name_lists_the_known_ones(capsys):
    with pytest.raises(SystemExit):
        accuracy.main(["mr-cn"])
    assert "mr-cnn" in capsys.readouterr().err


def test_report_gives_ratios_against_peers_only(tmp_path, capsys):
    pytest.importorskip("matplotlib")
    machine = {"hardware": "a CPU", "versions": "any", "sgemm_gflops": 100}
    times = {"skdl": 2, "skdl-jax": 1, "scikeras-tf": 40, "mlp": 6}
    entries = {
        name: {"median": {"seconds": time, "score": 0.5, "gflop": 50}, "runs": [time], **machine}
        for name, time in times.items()
    }
    (tmp_path / "speed.json").write_text(json.dumps({"housing": entries}))
    chart = tmp_path / "images/speed.png"
    report.main(["--results", str(tmp_path), "--chart", str(chart)])
    assert "| housing | skdl | 2 | 0.500 | 20× | 3× | 25.0% | 1 |" in capsys.readouterr().out
    assert chart.read_bytes().startswith(b"\x89PNG")
