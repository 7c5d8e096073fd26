"""Reports epochs to a progress bar and to `sklearn.callback`, which is still experimental."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import numpy as np
from sklearn import get_config
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.utils import _safe_indexing, indexable
from sklearn.utils.metadata_routing import get_routing_for_object

from skdl.aliases import Config, Estimator
from skdl.compat import callback_context, sklearn_callbacks
from skdl.engine.plan import EpochListener, Logs
from skdl.estimators.inputs import Data

__all__ = ["CallbackSupportMixin", "pick_rows", "reporting", "with_callbacks"]


def pick_rows(data: Data, index: np.ndarray) -> Data:
    """Some of the rows that `fit` was given, in the types that they came in."""
    parts = indexable(data.X, data.y, data.weights)
    return Data(*(None if part is None else _safe_indexing(part, index) for part in parts))


def _hook_arguments(
    estimator: CallbackSupportMixin, hook: str, training: Data, validation: Data | None
) -> Config:
    metadata = {} if training.weights is None else {"sample_weight": training.weights}
    callbacks = sklearn_callbacks(estimator)
    if callbacks and get_config()["enable_metadata_routing"]:
        router = get_routing_for_object(callbacks)
        router.route_params(caller=hook, params=metadata)  # raises if a scorer has not chosen
        if validation is not None:
            metadata |= {"X_val": validation.X, "y_val": validation.y}
            metadata |= {"sample_weight_val": validation.weights}
        wanted = router.consumes(hook, list(metadata))
        metadata = {name: metadata[name] for name in wanted if metadata[name] is not None}
    metadata = metadata if callbacks else {}
    return {"estimator": estimator, "X": training.X, "y": training.y, "metadata": metadata}


@contextmanager
def reporting(
    estimator: Estimator, epochs: int, show_bar: bool, training: Data, validation: Data | None
) -> Iterator[EpochListener]:
    """To be entered in a function that is decorated with `with_callbacks`."""
    begin = _hook_arguments(estimator, "on_fit_task_begin", training, validation)
    end = _hook_arguments(estimator, "on_fit_task_end", training, validation)
    task = callback_context(estimator, epochs)
    task.call_on_fit_task_begin(**begin)
    with ExitStack() as stack:
        if show_bar:
            from tqdm.auto import tqdm

            bar = stack.enter_context(tqdm(total=epochs, unit="epoch"))

        def on_epoch(logs: Logs, update_model: Callable[[], None]) -> bool:
            if show_bar:
                shown = {name: f"{v:.4g}" for name, v in logs.items() if isinstance(v, float)}
                bar.set_postfix(shown, refresh=False)
                bar.update()

            def fitted_attributes() -> Config:
                update_model()  # the estimator holds the model, so nothing else is missing
                return {}

            epoch = task.subcontext(task_name="epoch").call_on_fit_task_begin(**begin)
            return epoch.call_on_fit_task_end(**end, reconstruction_attributes=fitted_attributes)

        yield on_epoch
    task.call_on_fit_task_end(**end, reconstruction_attributes={})
