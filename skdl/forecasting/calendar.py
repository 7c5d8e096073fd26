"""Where each row lies in the day, the week and the year."""

import numpy as np
import pandas as pd

_DAYS = {"day": 1.0, "week": 7.0, "year": 365.25}
_MOST_HARMONICS = 6
# A cycle seen only once cannot be told from a trend.
_FEWEST_REPEATS = 1.9


def choose_cycles(times: pd.DatetimeIndex | None, wanted: bool | None) -> dict[str, int]:
    cycles = {} if times is None or wanted is False else _find_cycles(times)
    if wanted and not cycles:
        raise ValueError(
            "calendar=True needs an index of dates that covers a day, a week or a year twice, in "
            "smaller steps. Give the series such an index, or leave calendar at 'auto'."
        )
    return cycles


def _find_cycles(times: pd.DatetimeIndex) -> dict[str, int]:
    """The cycles that the rows resolve and cover twice, each with its number of harmonics."""
    days = (times[-1] - times[0]) / pd.Timedelta(days=1) * len(times) / (len(times) - 1)
    return {
        name: min(rows // 2, _MOST_HARMONICS)
        for name, rows in rows_per_cycle(times).items()
        if days >= _FEWEST_REPEATS * _DAYS[name]
    }


def rows_per_cycle(times: pd.DatetimeIndex | None) -> dict[str, int]:
    """For each cycle that holds at least two rows, how many it usually holds."""
    if times is None:
        return {}
    steps = np.asarray((times[1:] - times[:-1]) / pd.Timedelta(days=1))
    # The mean, so that a week of working days has five rows, but without the rare long gaps.
    step = steps[steps <= 4 * np.median(steps)].mean()
    counts = {name: round(days / step) for name, days in _DAYS.items()}
    return {name: count for name, count in counts.items() if count >= 2}


def phases(times: pd.DatetimeIndex, cycles: dict[str, int]) -> np.ndarray:
    """An angle for each row and cycle, by the local clock."""
    times = times.tz_localize(None)
    day = np.asarray((times - times.normalize()) / pd.Timedelta(days=1))
    # By months, so that a monthly series comes round to the same angles in leap years too.
    month = times.month - 1 + (times.day - 1 + day) / times.days_in_month
    turns = {"day": day, "week": (times.day_of_week + day) / 7, "year": month / 12}
    return 2 * np.pi * np.column_stack([turns[name] for name in cycles])


def waves(angles: np.ndarray, harmonics: tuple[int, ...]) -> np.ndarray:
    """Sines and cosines along the last axis. Faster ones are smaller, so a ridge damps them."""
    cycle = np.repeat(np.arange(len(harmonics)), harmonics)
    speed = np.array([k for count in harmonics for k in range(1, count + 1)])
    turned = angles[..., cycle] * speed
    return np.concatenate([np.sin(turned), np.cos(turned)], axis=-1) / np.sqrt(np.tile(speed, 2))
