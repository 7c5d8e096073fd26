"""The steps of `fit` and `predict` that the ready-made estimators and the Keras wrappers share."""

from __future__ import annotations

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skdl.aliases import Features, Matrix, Nested
from skdl.checks import check_flag
from skdl.estimators.inputs import Data, Request, check_input
from skdl.estimators.progress import CallbackSupportMixin
from skdl.estimators.validation_scale import check_same_scale
from skdl.storage import VersionedEstimator

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.engine import Plan, Progress, Rows


class RunSettings(Protocol):
    @property
    def validation_split(self) -> float: ...

    @property
    def show_bar(self) -> bool: ...


type Split = tuple[Rows, Rows | None]  # training and validation rows


class TrainableEstimator[Run: RunSettings](
    CallbackSupportMixin, VersionedEstimator, metaclass=ABCMeta
):
    """Trains the Keras model in `_network`. `Run` holds the checked settings of one fit."""

    # What a fit leaves behind beside the attributes that end in an underscore.
    _private_state: ClassVar[tuple[str, ...]]
    history_: dict[str, list[Any]]

    @abstractmethod
    def _check_data(self, data: Data, *, reset: bool) -> Data: ...

    @abstractmethod
    def _prepare(self, data: Data, request: Request, *, continues: bool) -> Run:
        """Build and compile the model, unless training `continues`."""

    @abstractmethod
    def _encode(self, data: Data, training: Data, request: Request, settings: Run) -> Rows:
        """Rows for the engine, from the `training` data itself or from validation data."""

    @abstractmethod
    def _plan(self, rows: Rows, request: Request, settings: Run, *, validates: bool) -> Plan: ...

    def _check_training(self, request: Request, *, reset: bool) -> Data:
        return self._check_data(request.data, reset=reset)

    def _trained_models(self) -> list[keras.Model]:
        return [self._network]

    def _strata(self, data: Data) -> np.ndarray | None:
        """The class of each row, if the held-out rows can be stratified."""
        return None

    def _learn(self, request: Request) -> Self:
        from skdl.estimators.fitting import all_or_nothing

        goes_on = check_flag("warm_start", self.warm_start) or request.partial
        continues = goes_on and self.__sklearn_is_fitted__()
        with all_or_nothing(self, self._trained_models() if continues else []):
            if not continues:
                self._start_afresh()
            data = self._check_training(request, reset=not continues)
            settings = self._prepare(data, request, continues=continues)
            splits = self._splits(data, request, settings)
            rows, validation = splits[0]
            plan = self._plan(rows, request, settings, validates=validation is not None)
            more = {}
            if plan.epochs:
                more = self._train_all(splits, plan, request, settings, data).history
            before = getattr(self, "history_", {}) if plan.first_epoch else {}
            self._keep_history({k: before.get(k, []) + more.get(k, []) for k in before | more})
        return self

    def _start_afresh(self) -> None:
        from skdl.estimators.fitting import draw_seed

        for name in vars(self).keys() - self.get_params(deep=False).keys():
            if name.endswith("_") or name in self._private_state:
                delattr(self, name)
        self._seed = draw_seed(self.random_state)

    def _splits(self, data: Data, request: Request, settings: Run) -> list[Split]:
        """One for each of the `_trained_models`."""
        rows, count = self._encode(data, data, request, settings), len(self._trained_models())
        if request.validation is None:
            if count > 1:
                return self._draw_splits(rows, data, settings, count)
            return [self._hold_out(rows, data, settings)]
        try:
            given = self._check_data(request.validation, reset=False)
            validation = self._encode(given, data, request, settings)
        except ValueError as error:
            raise ValueError(f"In the validation rows (X_val, y_val): {error}") from error
        check_same_scale(data.X, given.X)
        return [(rows, validation)] * count

    def _hold_out(self, rows: Rows, data: Data, settings: Run) -> Split:
        """The split of a lone model, which a wrapper may choose in other ways."""
        return self._draw_splits(rows, data, settings, 1)[0]

    def _draw_splits(self, rows: Rows, data: Data, settings: Run, count: int) -> list[Split]:
        from skdl.estimators.splitting import hold_out

        share = settings.validation_split
        return hold_out(rows, share, self._seed, self._strata(data) if share else None, count)

    def _train_all(
        self, splits: list[Split], plan: Plan, request: Request, settings: Run, checked: Data
    ) -> Progress:
        return self._train(*splits[0], plan, request, settings, checked)

    def _train(
        self,
        rows: Rows,
        validation: Rows | None,
        plan: Plan,
        request: Request,
        settings: Run,
        checked: Data,
    ) -> Progress:
        from skdl.estimators.fitting import run_training

        data = request.data
        return run_training(
            self,
            self._network,
            rows,
            validation,
            plan,
            show_bar=settings.show_bar,
            X=data.X,
            y=data.y,
            sample_weight=data.weights if np.asarray(data.weights).ndim < 2 else None,
            given=request.validation,
        )

    def _keep_history(self, history: dict[str, list[Any]]) -> None:
        self.history_ = history

    def _checked_rows(self, X: Matrix) -> Features:
        if not self.__sklearn_is_fitted__():  # the check alone costs as much as a prediction
            check_is_fitted(self)
        return self._read(X, reset=False)

    def _read(self, X: Matrix, *, reset: bool) -> Features:
        return check_input(self, X, reset=reset)


def finite_outputs(predict: Callable[[], Nested]) -> Nested:
    """What `predict` gives, with one error in place of NumPy's warnings about overflow."""
    with np.errstate(over="ignore", invalid="ignore"):
        outputs = predict()
    if isinstance(outputs, np.ndarray) and not np.isfinite(outputs).all():
        raise ValueError(
            "The network's output is not finite: X holds values too large for float32, or "
            "training diverged. Scale X, for example with StandardScaler in a Pipeline."
        )
    return outputs
