"""What the figures were measured on."""

import os
import platform
import re
import shutil
import subprocess
import timeit
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

import numpy as np
from joblib import cpu_count

PACKAGES = ("skdl", "keras", "tensorflow", "jax", "scikit-learn", "scikeras", "skorch", "torch")


def describe() -> dict[str, Any]:
    versions = [f"Python {platform.python_version()}"]
    for package in (*PACKAGES, "numpy", "gensim"):
        with suppress(PackageNotFoundError):
            versions.append(f"{package} {version(package)}")
    return {"hardware": f"{_processor()}, {cpu_count()} cores", "versions": ", ".join(versions)}


def describe_with_gpu() -> dict[str, Any]:
    description = describe()
    if shutil.which("nvidia-smi") and os.environ.get("CUDA_VISIBLE_DEVICES") != "":
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"]
        description["hardware"] += f", {subprocess.check_output(query, text=True).strip()}"
    return description


def describe_with_sgemm(size: int = 2048) -> dict[str, Any]:
    """Also the best float32 matrix-product rate that NumPy reaches here."""
    matrix = np.ones((size, size), np.float32)
    seconds = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=6))
    return {**describe_with_gpu(), "sgemm_gflops": round(2 * size**3 / seconds / 1e9, 1)}


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    found = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return found[1] if found else platform.processor() or platform.machine()
