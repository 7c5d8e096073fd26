"""Keeps a session open between calls of `partial_fit`, as opening one costs many steps."""

import threading
from dataclasses import replace
from typing import Self

from skdl.backend import keras
from skdl.engine.batches import ShortBatch
from skdl.engine.data import Rows
from skdl.engine.plan import Logs, Plan
from skdl.engine.session import Session
from skdl.engine.short_cuts import open_session
from skdl.engine.supervisor import check_finite


class Stream:
    """Its model knows nothing of the epochs until `settle`, and nothing else may change it."""

    def __init__(self, session: Session) -> None:
        self._session, self._lock, self._unsettled = session, threading.Lock(), False

    @classmethod
    def open(cls, model: keras.Model, rows: Rows, plan: Plan) -> Self | None:
        """None unless one layout serves all rows of this shape."""
        if model.optimizer.use_ema or (session := open_session(model, [rows], plan)) is None:
            return None
        steps = session.steps
        is_usual = steps.short is ShortBatch.FILLED and steps.layout.sets[0].x[0] is rows.x
        return cls(session) if is_usual and not steps.layout.packed else None

    def train(self, rows: Rows, epoch: int) -> Logs:
        """One epoch, or none of it if it fails."""
        session, before = self._session, self._session.state.arrays
        try:
            logs = session.run(session.cut(replace(rows, x=[rows.x]), epoch), training=True)
            check_finite(logs, 1)
        except BaseException:
            session.state.arrays = before
            raise
        self._unsettled = True
        return logs

    def settle(self) -> None:
        with self._lock:  # several threads may predict
            if self._unsettled:
                self._session.push()
                self._unsettled = False
