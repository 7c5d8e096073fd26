"""Who shares a program: fits, threads and processes. And who must not."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from skdl import engine
from skdl.backend import keras, ops, private_random_state
from skdl.engine import Plan, Rows, programs, store
from skdl.engine.drivers import COMPILES, driver

pytestmark = pytest.mark.skipif(not COMPILES, reason="this back end uses Keras's fit")
layers = keras.layers
X = np.random.default_rng(0).normal(size=(50, 3)).astype("float32")
Y = X[:, :1] * X[:, 1:2]


def network(units=5, dropout=0.1, decay=0.01, rate=0.01, loss="mse", last=None, mean=0.0):
    with private_random_state(0):
        source = keras.Input((3,))
        scaled = layers.Normalization(mean=[mean] * 3, variance=[1, 2, 3])(source)
        hidden = layers.Dense(units, "relu")(scaled)
        hidden = hidden + layers.Dropout(dropout)(layers.Dense(units, "tanh")(hidden))
        output = layers.Dense(1)(hidden)
        model = keras.Model(source, last(output) if last else output)
        model.compile(keras.optimizers.AdamW(rate, weight_decay=decay), loss)
    return model


def losses(model=None, rows=50):
    plan = Plan(epochs=3, batch_size=8, seed=0)
    return engine.train(model or network(), Rows(X[:rows], Y[:rows]), plan).history["loss"]


@pytest.fixture
def forgetful(tmp_path, monkeypatch):
    """An empty folder, and a function that fits as a new process would."""
    monkeypatch.setenv("SKDL_CACHE", str(tmp_path))

    def fit():
        programs._slot.cache_clear()
        before = programs.compilations()
        return losses(), programs.compilations() - before

    return fit


@pytest.mark.parametrize(
    "change", [{"units": 16}, {"dropout": 0.4}, {"decay": 0.5}, {"rate": 0.1}, {"mean": 1.0}]
)
def test_settings_are_data(change):
    usual = losses()
    before = programs.compilations()
    assert losses(network(**change)) != usual
    assert programs.compilations() == before


def test_threads_share_a_program_and_nothing_else():
    widths = [3, 5, 9, 16] * 2
    expected = [losses(network(units)) for units in widths]
    before = programs.compilations()
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(losses, map(network, widths))) == expected
    assert programs.compilations() == before


@pytest.mark.parametrize("place", ["loss", "last"])
def test_own_code_shares_a_program_only_with_the_same_code(place):
    def fit(factor):
        # The difference is deep in a large constant that a closure holds.
        table = ops.convert_to_tensor(np.where(np.arange(5000) == 2500, factor, 0).astype("f"))
        own = {
            "loss": lambda y, predicted: ops.sum(table) * ops.square(y - predicted),
            "last": layers.Lambda(lambda x: ops.sum(table) * x),
        }
        return losses(network(**{place: own[place]}), rows=48)

    first = fit(1.0)
    before = programs.compilations()
    assert fit(1.0) == first
    assert programs.compilations() == before
    assert fit(2.0) != first
    assert programs.compilations() == before + 1


@pytest.mark.skipif(keras.config.backend() != "jax", reason="a setting of JAX's")
def test_constants_that_jax_keeps_out_of_a_program_still_count(request):
    import jax

    def fit(factor):
        table = ops.convert_to_tensor(np.full(5000, factor, "f"))
        return losses(network(loss=lambda y, p: ops.mean(table) * ops.square(y - p)), rows=48)

    request.addfinalizer(lambda: jax.config.update("jax_embedded_constants_max_bytes", -1))
    jax.config.update("jax_embedded_constants_max_bytes", 1024)
    assert fit(1.0) != fit(2.0)


def test_a_loss_that_reads_a_weight_gets_the_real_one():
    def fit(eagerly):
        model = network(dropout=0)
        kernel = model.layers[-1].kernel
        optimizer = keras.optimizers.SGD(0.1)
        model.compile(
            optimizer, lambda y, p: ops.square(y - p * ops.mean(kernel)), run_eagerly=eagerly
        )
        return losses(model)

    assert fit(False) == pytest.approx(fit(True), rel=1e-4)


def test_a_stored_program_is_found_and_a_damaged_one_is_compiled_again(forgetful, tmp_path):
    expected, compiled = forgetful()
    assert compiled == 1
    assert forgetful() == (expected, 0)
    (entry,) = tmp_path.glob("*/*.program")
    content = bytearray(entry.read_bytes())
    content[len(content) // 2] ^= 1
    entry.write_bytes(content)
    assert store.read(entry.stem) is None
    store.write(entry.stem, b"sound, but no program")
    assert forgetful() == (expected, 1)
    assert forgetful() == (expected, 0)


def test_another_processor_or_version_finds_nothing(forgetful, monkeypatch):
    monkeypatch.setattr(driver, "build", lambda *_, **__: (None, b"code"))
    monkeypatch.setattr(driver, "load", lambda entry, _: (None, entry))
    before = programs.compilations()
    for machine in ("here", "there", "here"):
        programs._slot.cache_clear()
        monkeypatch.setattr(programs, "_platform", lambda machine=machine: machine)
        programs.find("same", lambda: None, [X])
    assert programs.compilations() == before + 2


def test_the_folder_keeps_to_its_size(forgetful, monkeypatch):
    monkeypatch.setenv("SKDL_PROGRAM_CACHE_MB", "1")
    for age, key in enumerate("abc"):
        store.write(key, bytes(300_000))
        os.utime(store._folder() / f"{key}.program", (age, age))
    store.read("a")
    store.write("d", bytes(300_000))
    assert [key for key in "abcd" if store.read(key)] == ["a", "c", "d"]


@pytest.mark.parametrize("trouble", ["off", "a file", "full", "read-only", "open to others"])
def test_a_folder_that_cannot_be_used_is_done_without(trouble, forgetful, tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(trouble)

    if trouble == "off":
        monkeypatch.setenv("SKDL_PROGRAM_CACHE_MB", "0")
    elif trouble == "a file":
        monkeypatch.setenv("SKDL_CACHE", __file__)
    elif trouble == "open to others":
        store._folder().chmod(0o777)
    else:
        monkeypatch.setattr(os, "replace" if trouble == "full" else "open", refuse)
    with store.compiling("key"):
        store.write("key", b"code")
    assert store.read("key") is None
    assert [path for path in tmp_path.rglob("*.*") if path.suffix != ".lock"] == []


def test_a_size_that_is_no_number_is_explained(monkeypatch):
    monkeypatch.setenv("SKDL_PROGRAM_CACHE_MB", "1GB")
    with pytest.raises(ValueError, match="whole number of megabytes"):
        store.read("key")


@pytest.mark.slow
def test_processes_that_start_together_compile_once(tmp_path):
    script = "from tests.engine.test_programs import *; print(losses(), programs.compilations())"
    children = [
        subprocess.Popen(
            [sys.executable, "-c", script],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"SKDL_CACHE": str(tmp_path), "PYTHONHASHSEED": seed},
            stdout=subprocess.PIPE,
            text=True,
        )
        for seed in "12"
    ]
    printed = sorted(child.communicate()[0].strip() for child in children)
    assert printed == [f"{losses()} {compiled}" for compiled in (0, 1)]


@pytest.mark.parametrize("spatial", [False, True])
def test_dropout_drops_its_share_anew_in_each_step(spatial):
    """Under this loss and rate, a weight ends as the mean of the factors that it was given."""

    def factors(steps):
        with private_random_state(0):
            drop = (layers.SpatialDropout1D if spatial else layers.Dropout)(0.25)
            total = layers.Dense(1, use_bias=False, kernel_initializer="zeros")
            model = keras.Sequential([keras.Input((2, 1000)), drop, layers.Flatten(), total])
            model.compile(keras.optimizers.SGD(1 / steps), "mae")
        rows = Rows(np.ones((steps, 2, 1000), "f"), np.full((steps, 1), 1e6, "f"))
        engine.train(model, rows, Plan(epochs=1, batch_size=1, seed=0))
        return total.kernel.numpy().reshape(2, 1000)

    once, often = factors(1), factors(100)
    np.testing.assert_allclose(np.unique(once), [0, 4 / 3], rtol=1e-6)
    assert (once == 0).mean() == pytest.approx(0.25, abs=0.04)
    assert np.array_equal(*once) == spatial
    assert often.std() == pytest.approx((1 / 3 / 100) ** 0.5, rel=0.1)
