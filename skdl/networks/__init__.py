"""Pure functions from sizes and shapes to Keras models of stock layers."""

from skdl.networks.convolutional import convolutional_network
from skdl.networks.dense import autoencoder_network, bag_network, dense_network
from skdl.networks.members import averaged
from skdl.networks.recurrent import recurrent_network
from skdl.networks.series import Series, series_network
from skdl.networks.stack import Body, Head, Tokens, Vectors
from skdl.networks.table import Table, table_network
from skdl.networks.words import sum_of_words

__all__ = [
    "Body",
    "Head",
    "Series",
    "Table",
    "Tokens",
    "Vectors",
    "autoencoder_network",
    "averaged",
    "bag_network",
    "convolutional_network",
    "dense_network",
    "recurrent_network",
    "series_network",
    "sum_of_words",
    "table_network",
]
