"""The variables that the back ends read once, and the folder in which skdl keeps what it made."""

import os
import platform
from pathlib import Path

from platformdirs import user_cache_path

# In TensorFlow's own memory, where no other process can damage what XLA stores or fill the disk.
XLA_SCRATCH = "ram://skdl"


def cache_folder() -> Path:
    return Path(os.environ.get("SKDL_CACHE") or user_cache_path("skdl")).expanduser()


def core_share() -> int:
    """joblib and Dask give each worker its cores through OpenMP's variable. Else it is 0."""
    share = os.environ.get("OMP_NUM_THREADS", "")
    return int(share) if share.isdecimal() else 0


def prepare_back_ends() -> None:
    # A search's workers inherit the level, and must start as quietly.
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    # By default each process claims a whole GPU, which leaves none for other workers.
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    # XLA leaves AVX-512 unused unless asked. Other processors ignore this.
    _add_flag("XLA_FLAGS", "xla_cpu_prefer_vector_width", "512")
    # Unrolled kernels take up to twice as long to compile, and run slower too.
    _add_flag("XLA_FLAGS", "xla_backend_extra_options", "xla_cpu_disable_loop_unrolling")
    _add_flag("TF_XLA_FLAGS", "tf_xla_persistent_cache_directory", XLA_SCRATCH)
    # Off by default without AVX-512, though its convolutions are far faster there too.
    if platform.machine().lower() in ("x86_64", "amd64"):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
    if share := core_share():
        for variable in ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", "PJRT_NPROC"):
            os.environ.setdefault(variable, str(share))


def _add_flag(variable: str, flag: str, value: str) -> None:
    if flag not in (flags := os.environ.get(variable, "")):
        os.environ[variable] = f"{flags} --{flag}={value}".strip()
