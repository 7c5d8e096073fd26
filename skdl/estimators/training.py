"""How a ready-made estimator plans a run, and trains its networks."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from skdl.compat import sklearn_callbacks
from skdl.engine import Plan, Progress
from skdl.estimators.building import NetworkBuilding
from skdl.estimators.inputs import Data, Request
from skdl.estimators.members import meanwhile, side_by_side
from skdl.estimators.parameters import stops_early
from skdl.estimators.streaming import LastCall, may_repeat, note_call, stream_for
from skdl.estimators.trainable import Split
from skdl.estimators.weights import NONE_SEEN, with_relative_weights

if TYPE_CHECKING:
    from skdl.engine import Rows
    from skdl.estimators.settings import Settings


class NetworkTraining(NetworkBuilding):
    _weights_seen = NONE_SEEN

    @abstractmethod
    def _rows(self, data: Data, training: Data) -> Rows:
        """As `_encode`, with weights of any size."""

    def _target_units(self) -> tuple[np.ndarray, np.ndarray] | None:
        return None

    def _learn(self, request: Request) -> Self:
        last = self._last_call if request.partial else None
        self.__dict__.pop("_shortcuts", None)
        if not (last and may_repeat(self, last) and self._stream(request, last)):
            self._settle()
            super()._learn(request)
        self._shortcuts = {}
        return self

    def _stream(self, request: Request, last: LastCall) -> bool:
        """Train in the session of the last call, if these rows are like its own."""
        from skdl.estimators.fitting import all_or_nothing

        with all_or_nothing(self, []):
            data = self._check_training(request, reset=False)
            rows, seen = with_relative_weights(self._rows(data, data), self._weights_seen)
            if (stream := stream_for(self, last, rows)) is None:
                return False
            self._weights_seen = seen
            for name, value in stream.train(rows, self.n_iter_).items():
                self.history_[name].append(value)
            self.n_iter_ += 1
        return True

    def _encode(self, data: Data, training: Data, request: Request, settings: Settings) -> Rows:
        rows = self._rows(data, training)
        if data is not training:
            return with_relative_weights(rows)[0]
        seen = self._weights_seen if request.partial else NONE_SEEN
        rows, self._weights_seen = with_relative_weights(rows, seen)
        return rows

    def _plan(self, rows: Rows, request: Request, settings: Settings, *, validates: bool) -> Plan:
        from skdl.estimators.metrics import read_monitor

        stops = not request.partial and stops_early(self, validates)
        monitor = read_monitor(self.metrics, self.monitor)
        return Plan(
            epochs=1 if request.partial else settings.epochs,
            first_epoch=self.n_iter_,
            batch_size=settings.batch_size,
            seed=self._seed,
            shuffle=settings.shuffle,
            cosine=settings.cosine and not request.partial,
            patience=settings.patience if stops else None,
            monitor=monitor.log if stops else "val_loss",
            maximize=monitor.maximize,
            target_units=self._target_units() if self._wanted_metrics() else None,
            callbacks=settings.callbacks,
            saved_model=self.model_ if settings.callbacks else None,
        )

    def _train_all(
        self, splits: list[Split], plan: Plan, request: Request, settings: Settings, checked: Data
    ) -> Progress:
        from skdl.estimators.fitting import train_quietly
        from skdl.estimators.kept_epoch import KeptEpoch
        from skdl.estimators.settings import run_settings

        used = run_settings(plan, settings, self._network.optimizer)
        self.settings_ = getattr(self, "settings_", {}) | used
        kept = KeptEpoch(self._network, plan.callbacks) if plan.callbacks else None
        plan = replace(plan, on_epoch=kept.note if kept else None)
        rows, validation = splits[0]
        first = partial(self._train, rows, validation, request=request, settings=settings)
        pairs = zip(self._trained_models()[1:], splits[1:], strict=True)
        others = [partial(train_quietly, self, network, *split) for network, split in pairs]
        watched = bool(plan.callbacks or sklearn_callbacks(self))
        with meanwhile(self.__dict__.pop("_beside_training", None), first=watched):
            progress = side_by_side(partial(first, checked=checked), others, plan, leads=watched)
        best = kept.find(progress.best_epoch) if kept else progress.best_epoch
        self.best_epoch_ = best and self.n_iter_ + best
        self.n_iter_ += progress.epochs
        self._last_call = note_call(self, rows, plan) if request.partial else None
        return progress
