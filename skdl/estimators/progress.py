"""Reports epochs to a progress bar and to `sklearn.callback`, which is still experimental."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from sklearn.callback import CallbackSupportMixin, with_callbacks

from skdl.engine.plan import EpochListener, Logs

__all__ = ["CallbackSupportMixin", "reporting", "with_callbacks"]


@contextmanager
def reporting(
    estimator: Any, epochs: int, show_bar: bool, X: Any, y: Any
) -> Iterator[EpochListener]:
    """To be entered in a function that is decorated with `with_callbacks`."""
    subject = {"estimator": estimator, "X": X, "y": y}
    task = estimator._init_callback_context(max_subtasks=epochs)
    task.call_on_fit_task_begin(**subject)
    with ExitStack() as stack:
        if show_bar:
            from tqdm.auto import tqdm

            bar = stack.enter_context(tqdm(total=epochs, unit="epoch"))

        def on_epoch(logs: Logs, update_model: Callable[[], None]) -> bool:
            if show_bar:
                shown = {name: f"{v:.4g}" for name, v in logs.items() if isinstance(v, float)}
                bar.set_postfix(shown, refresh=False)
                bar.update()

            def fitted_attributes() -> dict[str, Any]:
                update_model()  # the estimator holds the model, so nothing else is missing
                return {}

            epoch = task.subcontext(task_name="epoch").call_on_fit_task_begin(**subject)
            return epoch.call_on_fit_task_end(
                **subject, reconstruction_attributes=fitted_attributes
            )

        yield on_epoch
    task.call_on_fit_task_end(**subject, reconstruction_attributes={})
