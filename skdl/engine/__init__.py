"""Trains and runs any Keras model. Knows nothing of scikit-learn."""

from skdl.engine.data import Rows
from skdl.engine.inference import predict, predict_eagerly
from skdl.engine.plan import Plan, Progress
from skdl.engine.training import train
from skdl.graph.rows import Ragged

__all__ = ["Plan", "Progress", "Ragged", "Rows", "predict", "predict_eagerly", "train"]
