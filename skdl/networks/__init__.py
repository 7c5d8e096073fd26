"""Pure functions from sizes and shapes to Keras models of stock layers."""

from skdl.networks.convolutional import convolutional_network
from skdl.networks.dense import autoencoder_network, dense_network
from skdl.networks.members import averaged
from skdl.networks.recurrent import recurrent_network
from skdl.networks.stack import Body, Head, Tokens
from skdl.networks.table import Table, table_network

__all__ = [
    "Body",
    "Head",
    "Table",
    "Tokens",
    "autoencoder_network",
    "averaged",
    "convolutional_network",
    "dense_network",
    "recurrent_network",
    "table_network",
]
