"""The two public wrappers. Pickles name them by this module."""

from typing import Any

from skdl.aliases import Identifier, Matrix
from skdl.estimators.wrappers import docs
from skdl.estimators.wrappers.roles import ClassifierRole, RegressorRole
from skdl.estimators.wrappers.scikeras_base import Wrapper, scikeras


class KerasClassifier(ClassifierRole, Wrapper, scikeras.KerasClassifier):
    __doc__ = docs.CLASSIFIER

    def __init__(
        self,
        model: Any = None,
        *,
        build_fn: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
        optimizer: Identifier = "rmsprop",
        loss: Identifier = None,
        metrics: Identifier = None,
        batch_size: int | None = None,
        validation_batch_size: int | None = None,
        verbose: int = 1,
        callbacks: Any = None,
        validation_split: float = 0.0,
        shuffle: bool = True,
        run_eagerly: bool = False,
        epochs: int = 1,
        memory: Any = None,
        class_weight: Any = None,
        **kwargs: Any,
    ) -> None:
        self._store(locals())

    def predict_proba(self, X: Matrix, **kwargs: Any) -> Any:
        """One column of probabilities for each class, in the order of `classes_`."""
        return super().predict_proba(X, **kwargs)


class KerasRegressor(RegressorRole, Wrapper, scikeras.KerasRegressor):
    __doc__ = docs.REGRESSOR

    def __init__(
        self,
        model: Any = None,
        *,
        build_fn: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
        optimizer: Identifier = "rmsprop",
        loss: Identifier = None,
        metrics: Identifier = None,
        batch_size: int | None = None,
        validation_batch_size: int | None = None,
        verbose: int = 1,
        callbacks: Any = None,
        validation_split: float = 0.0,
        shuffle: bool = True,
        run_eagerly: bool = False,
        epochs: int = 1,
        memory: Any = None,
        scale_target: bool | str = "auto",
        **kwargs: Any,
    ) -> None:
        self._store(locals())
