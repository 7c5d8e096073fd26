"""Runs an encoder's ONNX file, so that a text's vectors depend on nothing but the text."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import numpy as np

_INPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "input_ids": lambda ids: ids,
    "attention_mask": np.ones_like,
    "token_type_ids": np.zeros_like,
    "position_ids": lambda ids: np.indices(ids.shape)[1],
}
_OUTPUTS = ("last_hidden_state", "token_embeddings")
_TRIAL_SHAPES = ((5, 3), (3, 7))


class Network:
    def __init__(self, path: Path, vocabulary_size: int) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Batches run side by side instead, so that the order of sums is the same on any cores.
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it would keep a plan for every shape of batch
        options.log_severity_level = 4  # what fails is raised as well
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self._inputs = {
            node.name: np.int32 if node.type == "tensor(int32)" else np.int64
            for node in self._session.get_inputs()
        }
        if "input_ids" not in self._inputs or self._inputs.keys() - _INPUTS.keys():
            raise ValueError(f"it takes {list(self._inputs)}, not input_ids and their masks")
        outputs = {node.name: node.shape for node in self._session.get_outputs()}
        usable = [name for name in _OUTPUTS if name in outputs]
        usable += [name for name, shape in outputs.items() if len(shape) == 3 and name != "logits"]
        if not usable:
            raise ValueError(f"it gives {list(outputs)}, not a vector for each token")
        self._output, self._vocabulary_size = usable[0], vocabulary_size
        self.dim: int = self._run(np.full((1, 3), vocabulary_size - 1)).shape[2]

    def __call__(self, ids: np.ndarray) -> np.ndarray:
        """The float16 vectors of windows that have one length, and so need no padding."""
        with np.errstate(over="ignore"):
            vectors = self._run(ids).astype(np.float16)
        if not np.isfinite(vectors).all():
            raise ValueError(
                "The encoder gave NaN, or numbers too large for float16. Choose another model "
                "or onnx_file."
            )
        return vectors

    @cached_property
    def keeps_rows_apart(self) -> bool:
        """Whether a batch gives each row the very bits that it gets alone.

        Quantised models do not: they scale their numbers by the range of the whole batch.
        """
        random = np.random.default_rng(0)
        for shape in _TRIAL_SHAPES:
            ids = random.integers(self._vocabulary_size, size=shape)
            alone = np.concatenate([self._run(row[None]) for row in ids])
            try:
                if not np.array_equal(self._run(ids), alone):
                    return False
            except Exception:  # exported for one row at a time; ONNX Runtime's errors have no base
                return False
        return True

    def _run(self, ids: np.ndarray) -> np.ndarray:
        feed = {name: _INPUTS[name](ids).astype(dtype) for name, dtype in self._inputs.items()}
        return self._session.run([self._output], feed)[0]
