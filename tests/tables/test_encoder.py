import datetime
import io
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skdl.tables.encoder import TableEncoder

ROWS = 200
RANDOM = np.random.default_rng(0)
WORDS = ["red", "green", "small", "large", "old", "new", "quiet", "noisy"]
COLUMNS = {
    "town": [None, *RANDOM.choice(["Oslo", "Rome", "Lima"], ROWS - 1).tolist()],
    "age": [None, *RANDOM.integers(18, 90, ROWS - 1).tolist()],
    "member": [None, *(RANDOM.random(ROWS - 1) < 0.5).tolist()],
    "seen": [None, *(datetime.datetime(2024, 3, 1 + n % 30, n % 24) for n in range(ROWS - 1))],
    "shop": [f"s{n}" for n in RANDOM.integers(40, size=ROWS)],
    "note": [" ".join(RANDOM.choice(WORDS, 6)) for _ in range(ROWS)],
    "wait": [datetime.timedelta(minutes=n) for n in range(ROWS)],
}
FRAME, Y = pd.DataFrame(COLUMNS), RANDOM.normal(size=ROWS)


@pytest.fixture(scope="module")
def encoder():
    return TableEncoder().fit(FRAME, Y)


def named(encoder, frame):
    return pd.DataFrame(encoder.transform(frame), columns=encoder.get_feature_names_out())


def test_each_kind_of_column(encoder):
    first, second = (row for _, row in named(encoder, FRAME[:2]).iterrows())
    assert first[["age", "member", "seen_days", "seen_hour"]].isna().all()
    assert first["town_<missing>"] == 1 == second[f"town_{FRAME.town[1]}"]
    assert second[["seen_day_of_year", "seen_day", "seen_weekday"]].tolist() == [60, 0, 4]
    assert (second["age"], second["wait"]) == (FRAME.age[1], 60)
    assert {"shop_mean_0", "shop_log_count", "note_topic_0"} < set(second.index)


FORMS = {
    "polars": lambda: pl.DataFrame(COLUMNS),
    "polars categories": lambda: pl.DataFrame(COLUMNS).cast({"town": pl.Categorical}),
    "nullable": FRAME.convert_dtypes,
    "objects": lambda: FRAME.astype(object),
    "categories": lambda: FRAME.astype({"town": "category", "shop": "category"}),
    "through a file": lambda: pd.read_csv(io.StringIO(FRAME.to_csv(index=False))).assign(
        wait=FRAME.wait
    ),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_form_of_a_frame_does_not_matter(encoder, form):
    expected, frame = encoder.transform(FRAME), form()
    assert_allclose(TableEncoder().fit(frame, Y).transform(frame), expected, atol=1e-9)
    for rows in (slice(None), slice(0, 1), slice(1, 2), slice(0, 5)):
        assert_allclose(encoder.transform(frame[rows]), expected[rows], atol=1e-9)


def test_columns_go_by_name(encoder):
    shuffled = FRAME[FRAME.columns[::-1]].assign(other=1)
    assert_array_equal(encoder.transform(shuffled), encoder.transform(FRAME))
    numbers = pd.DataFrame({"a": [1.0], "b": [2.0]})
    assert TableEncoder().fit(numbers).transform(numbers[["b", "a"]]).tolist() == [[1, 2]]
    with pytest.raises(ValueError, match="now missing:\n- age"):
        encoder.transform(FRAME.drop(columns="age"))


def test_an_unseen_level_is_like_no_other(encoder):
    row = named(encoder, FRAME[:1].assign(town="Paris", shop="new")).iloc[0]
    assert not row.filter(like="town_").any()
    assert row["shop_mean_0"] == pytest.approx(Y.mean(), abs=0.5)


def test_a_code_is_one_level_however_it_was_read():
    encoder = TableEncoder().fit(pd.DataFrame({"code": ["7", "8", "x"]}))
    expected = encoder.transform(pd.DataFrame({"code": ["7", None]}))
    assert_array_equal(encoder.transform(pd.DataFrame({"code": [7, None]})), expected)


def test_numbers_beside_markers_are_numbers_but_postcodes_are_not():
    frame = pd.DataFrame({"power": [*map(str, range(90, 129)), "?"]})
    frame["zip"] = [f"{n // 2:05}" for n in range(40)]
    found = named(TableEncoder().fit(frame), frame)
    assert found.power[0] == 90 and np.isnan(found.power[39]) and "zip_log_count" in found


def test_times_are_read_in_the_zone_of_the_training_rows():
    noon = pd.DataFrame({"at": pd.date_range("2024-01-01 12:00", periods=40, tz="Asia/Tokyo")})
    encoder = TableEncoder().fit(noon)
    utc = pl.DataFrame({"at": list(noon["at"].dt.tz_convert("UTC").dt.to_pydatetime())})
    for frame in (noon, noon[:1], utc):
        assert set(named(encoder, frame).at_hour) == {12}


def test_ids_are_neither_stored_nor_learned():
    frame = pd.DataFrame({"id": [f"row{n}" for n in range(5000)]})
    encoder = TableEncoder()
    assert not np.ptp(encoder.fit_transform(frame, RANDOM.random(5000)), axis=0).any()
    assert len(pickle.dumps(encoder)) < 3000


def test_a_row_never_sees_its_own_target():
    frame = pd.DataFrame({"pair": [f"p{n // 2}" for n in range(4000)]})
    noise, encoder = RANDOM.normal(size=4000), TableEncoder()

    def leak(encoded):
        return np.corrcoef(encoded[:, -1], noise)[0, 1]

    assert abs(leak(encoder.fit_transform(frame, noise))) < 0.08
    assert abs(leak(encoder.cross_transform(frame, noise))) < 0.08
    assert leak(encoder.transform(frame)) > 0.5


@pytest.mark.parametrize("rows", [1, ROWS])
@pytest.mark.parametrize(
    ("column", "value"),
    [("age", "old"), ("age", pd.Timestamp(2024, 1, 1)), ("seen", "soon"), ("seen", 5)],
)
def test_a_bad_value_names_its_column(encoder, column, value, rows):
    with pytest.raises(ValueError, match=f"Column '{column}'"):
        encoder.transform(FRAME[:rows].assign(**{column: value}))


def test_bad_training_columns_are_named():
    with pytest.raises(ValueError, match="Column 'tags'"):
        TableEncoder().fit(pd.DataFrame({"tags": [["a"], ["b", "c"]]}))
    with pytest.raises(ValueError, match="several columns named 'a'"):
        TableEncoder().fit(pd.DataFrame([[1, 2]], columns=["a", "a"]))


DAYS = pd.Series(pd.date_range("2024-01-01", periods=60))


@pytest.mark.parametrize(
    "column",
    [
        DAYS.dt.to_period("D"),
        DAYS.dt.date,
        *(DAYS.dt.strftime(pattern) for pattern in ("%Y/%m/%d", "%m/%d/%Y", "%d.%m.%Y")),
        *(DAYS.astype(str).where(DAYS.index != 5, mark) for mark in ("unknown", " ", "0000-00-00")),
    ],
)
def test_dates_as_people_write_them(column):
    frame = pd.DataFrame({"day": column})
    encoder = TableEncoder().fit(frame)
    assert named(encoder, frame).day_days[6:].tolist() == list(range(6, 60))
    assert named(encoder, frame[40:41]).day_days[0] == 40


def test_dates_that_could_be_misread_are_refused():
    with pytest.raises(ValueError, match=r"Column 'day'.* either the day or the month"):
        TableEncoder().fit(pd.DataFrame({"day": DAYS[:9].dt.strftime("%m/%d/%Y")}))
    encoder = TableEncoder().fit(pd.DataFrame({"day": DAYS.astype(str)}))
    with pytest.raises(ValueError, match="not in the training rows' format"):
        encoder.transform(pd.DataFrame({"day": ["31.01.2024"]}))


def test_ages_and_amounts_as_strings_are_numbers():
    frame = pd.DataFrame({"age": ["?", *map(str, range(21, 60))]})
    frame["sum"] = [f"{n * 100.5:,.2f}" for n in range(40)]
    assert TableEncoder().fit_transform(frame)[-1].tolist() == [59, 3919.5]


@pytest.mark.parametrize("levels", [DAYS[:4], np.float32([0.1, 0.2, 0.3, 0.4])])
def test_few_rows_find_the_same_levels_as_many(levels):
    frame = pd.DataFrame({"level": pd.Categorical(np.tile(levels, 20))})
    encoder = TableEncoder().fit(frame)
    assert_array_equal(encoder.transform(frame[:4]), encoder.transform(frame)[:4])


def test_a_column_that_was_empty_in_training_may_hold_anything():
    encoder = TableEncoder().fit(pd.DataFrame({"pool": [None] * 3, "town": list("abc")}))
    assert np.isnan(encoder.transform(pd.DataFrame({"pool": ["good"], "town": ["a"]}))[0, 0])


@pytest.mark.parametrize(("shift", "dtype"), [(0, np.float32), (1.7e9, np.float64)])
def test_a_large_output_is_float32_unless_that_loses_values(monkeypatch, shift, dtype):
    monkeypatch.setattr("skdl.tables.encoder._MANY_VALUES", 0)
    frame = FRAME[["town"]].assign(clock=shift + np.arange(ROWS))
    assert TableEncoder().fit_transform(frame).dtype == dtype
