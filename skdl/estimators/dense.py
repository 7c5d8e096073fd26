"""Multilayer perceptrons."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from skdl.aliases import Features, Source
from skdl.estimators import prescaling
from skdl.estimators.bags import bag_scaling
from skdl.estimators.classifier import NetworkClassifier
from skdl.estimators.defaults import Defaults, Job, tables, text
from skdl.estimators.documentation import documented
from skdl.estimators.inputs import Data, check_same_rows, check_sample_weight, require_target
from skdl.estimators.parameters import is_plain, validation_share
from skdl.estimators.regressor import NetworkRegressor
from skdl.estimators.supervised import SupervisedNetwork
from skdl.estimators.tabular import TabularNetwork
from skdl.graph.rows import is_mostly_zeros
from skdl.tables.ramps import find_ramps
from skdl.tables.scaling import robust_spread, sample_of, sampled, shared_spread, shares_unit

if TYPE_CHECKING:
    from skdl.backend import keras
    from skdl.networks import Body, Head, Table


class _Dense(TabularNetwork, SupervisedNetwork):
    _prescaling: prescaling.Prescaling | None = None

    def validation_fraction(self, n_samples: int) -> float:
        """The share of `n_samples` rows of a table that `fit` holds out if given no `X_val`."""
        usual = tables.table(Job("table", n_samples, 1))
        return validation_share(self, usual.early_stopping, usual.validation_share)

    def _dense_job(self, X: Features) -> Job:
        job = self._job(X, "table" if X.ndim == 2 else "pixels")
        if job.kind != "table":
            return job
        if job.row_size > tables.WIDEST_SPARSE_TABLE and is_mostly_zeros(X):
            has_gaps = isinstance(X, np.ndarray) and np.isnan(X.min())
            return job if has_gaps else replace(job, kind="bag")
        is_wide = job.row_size > tables.WIDEST_UNIFORM_TABLE and not hasattr(self, "encoder_")
        return (
            replace(job, kind="pixels") if is_plain(self) or (is_wide and shares_unit(X)) else job
        )

    def _defaults(self, X: Features) -> Defaults:
        job = self._dense_job(X)
        rules = {"table": tables.table, "pixels": tables.uniform, "bag": text.bag}
        return rules.get(job.kind, text.dense)(job)

    def _frame_guides(self, data: Data, *, reset: bool) -> np.ndarray:
        require_target(self, data.y)
        y = self._check_target(data.y)
        check_same_rows(data.X, y)
        weights, guides = check_sample_weight(data.weights, len(y)), self._guides(y, reset=reset)
        return guides if weights is None else np.where(weights[:, None] > 0, guides, np.nan)

    def _assemble(self, data: Data, bodies: list[Body], head: Head) -> list[keras.Model]:
        from skdl.networks import bag_network, dense_network, table_network

        X, source, job = data.X, self._source(data.X), self._dense_job(data.X)
        self._prescaling = None
        if job.kind in ("table", "pixels") and X.ndim == 2 and not is_plain(self):
            pairs = zip(
                self._tables(data, job, [body.seed for body in bodies]), bodies, strict=True
            )
            return [table_network(table, body, head) for table, body in pairs]
        if job.kind == "bag" and not is_plain(self):
            self._takes_gaps = False
            assert_all_finite(X, input_name="X")
            if not self.callbacks:  # which would hand the network rows that were not scaled
                # Held-out rows would be recognized by the very words that their labels weighted.
                codes = None if self._goes_in_steps or self._holds_out else self._codes(data)
                self._prescaling = bag_scaling(X, codes)
            if job.classes:
                return [bag_network(source, body, head) for body in bodies]
        bodies = bodies if X.ndim == 2 else self._scaled(X, X.shape[-1], bodies)
        return [dense_network(source, body, head) for body in bodies]

    def _codes(self, data: Data) -> np.ndarray | None:
        """The number of each row's class, or -1 if it has no weight. None unless it has one."""
        return None

    def _tables(self, data: Data, job: Job, seeds: list[int]) -> list[Table]:
        """What each member is told of the columns."""
        from skdl.networks import Table

        X, recipe = data.X, tables.recipe_for(job)
        rows = np.arange(job.rows) if data.weights is None else np.flatnonzero(data.weights)
        rows = rows[sampled(len(rows), job.row_size)]
        sample, guides = sample_of(X, rows), self._guides(data.y, reset=True)[rows]
        spread = (robust_spread if job.kind == "table" else shared_spread)(X, sample)
        if scaling := prescaling.for_table(spread):
            self._prescaling, sample = scaling, (sample - spread.centre) / spread.width
            spread = replace(spread, centre=0 * spread.centre, width=spread.width * scaling[1])
        has_gaps = bool(np.isnan(X.data if sparse.issparse(X) else X).any())
        if job.kind == "pixels":
            return [Table(spread, has_gaps)] * len(seeds)
        found = find_ramps(sample, guides, seeds, tables.ramps_a_column(job), recipe.groups)
        return [Table(spread, has_gaps, ramps, recipe.dim) for ramps in found]

    def _network_input(self, X: Features) -> Source:
        if self._prescaling:
            scaled = prescaling.prescaled(X, self._prescaling)
            if sparse.issparse(scaled) and not scaled.data.all():
                scaled = scaled.copy()  # its indices are still the user's
                scaled.eliminate_zeros()  # so that columns without weight cost no time
            return scaled
        if isinstance(X, np.ndarray) and not X.flags.c_contiguous and X.flags.f_contiguous:
            with np.errstate(over="ignore"):  # the network bounds what is too large
                return np.ascontiguousarray(X, np.float32)  # from a frame, whose rows lie scattered
        return super()._network_input(X)

    def _in_user_units(self, predictor: keras.Model) -> keras.Model:
        model = super()._in_user_units(predictor)
        return prescaling.with_prescaling(model, self._prescaling) if self._prescaling else model


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DenseClassifier(NetworkClassifier, _Dense):
    """A multilayer perceptron for binary, multiclass or multilabel targets.

    X is a raw pandas or polars frame, an array or a sparse matrix, at any scale and with missing
    values. Further axes are flattened, and the words of a text are embedded and averaged.
    """


@documented
@dataclass(kw_only=True, repr=False, eq=False)
class DenseRegressor(NetworkRegressor, _Dense):
    """A multilayer perceptron for one or more numeric targets.

    X is a raw pandas or polars frame, an array or a sparse matrix, at any scale and with missing
    values. Further axes are flattened, and the words of a text are embedded and averaged.
    """
