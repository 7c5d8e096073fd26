import numpy as np
import pytest
from scipy import sparse

from skdl.tables.ramps import find_ramps
from skdl.tables.scaling import robust_spread, shares_unit

RANDOM = np.random.default_rng(0)


def test_a_wild_value_does_not_move_the_spread():
    column = np.r_[RANDOM.normal(5, 2, 999), 1e30, np.nan][:, None]
    spread = robust_spread(column, column)
    assert (*spread.centre, *spread.width) == pytest.approx((5, 2.7), abs=0.3)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_rare_flags_vary_and_constants_do_not(convert):
    X = np.zeros((5000, 3))
    X[-1, 0], X[:, 1], X[:, 2] = 7, 300, np.nan
    spread = robust_spread(convert(X), X[:100])
    assert spread.width.tolist() == [7, 300, 1] and spread.varies.tolist() == [True, False, False]


def test_pixels_share_a_unit_and_prices_beside_ages_do_not():
    pixels = RANDOM.integers(256, size=(50, 30))
    assert shares_unit(pixels) and not shares_unit(np.c_[pixels, 1e4 * pixels[:, 0]])


def test_a_steep_ramp_stands_where_the_target_jumps():
    x = RANDOM.permutation(2000)[:, None].astype(float)
    (ramps,) = find_ramps(x, (x > 1234) + RANDOM.normal(0, 0.1, x.shape), [0], 16, 8)
    assert ((ramps.starts == 1234) & (ramps.stops == 1235)).sum() == 1


def test_of_many_columns_the_telling_ones_get_ramps():
    X = np.c_[RANDOM.normal(size=(500, 30)), RANDOM.integers(2, size=500)]
    (ramps,) = find_ramps(X, (np.abs(X[:, 17]) + X[:, 30])[:, None], [0], 16, 1)
    assert ramps.columns.tolist() == [17]
