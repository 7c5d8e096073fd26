"""Predicts in NumPy on a CPU, where compiling or calling a back end would cost more than the sums.

It takes sparse input as it is, and reads the model's current weights.
"""

from skdl.engine.host.forward import run_on_host, runs_on_host
from skdl.engine.host.layers import linear_part

__all__ = ["linear_part", "run_on_host", "runs_on_host"]
