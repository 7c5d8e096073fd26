"""Keras objects as recipes, which can be printed, and made anew for each run."""

import random
from dataclasses import dataclass
from functools import partial, reduce
from pathlib import Path

from skdl.backend import keras


@dataclass(frozen=True)
class Recipe:
    name: str
    factory: object
    arguments: tuple
    options: dict

    def __repr__(self):
        parts = [*map(repr, self.arguments), *(f"{k}={v!r}" for k, v in self.options.items())]
        return f"{self.name}({', '.join(parts)})"


def recipe(factory, *arguments, **options):
    return Recipe(factory.__name__, factory, arguments, options)


def make(item, folder=None):
    """The objects that `item` describes. Paths are placed in `folder`."""
    if isinstance(item, Recipe):
        return item.factory(*make(item.arguments, folder), **make(item.options, folder))
    if isinstance(item, list | tuple):
        return type(item)(make(each, folder) for each in item)
    if isinstance(item, dict):
        return {name: make(each, folder) for name, each in item.items()}
    return str(folder / item) if isinstance(item, Path) else item


class Stock:
    """`Stock("losses").Huber(0.5)` is the recipe for `keras.losses.Huber(0.5)`."""

    def __init__(self, module):
        self._module = module

    def __getattr__(self, name):
        return partial(self._recipe, f"{self._module}.{name}")

    @staticmethod
    def _recipe(path, /, *arguments, **options):
        return Recipe(path, reduce(getattr, path.split("."), keras), arguments, options)


class Dice(random.Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def weighted(self, **weights):
        return self.choices(list(weights), list(weights.values()))[0]

    def some(self, probability, **options):
        """Each of the options with that probability."""
        return {name: value for name, value in options.items() if self.chance(probability)}
