"""Pure functions from sizes and shapes to Keras models of stock layers."""

from skdl.networks.convolutional import convolutional_network
from skdl.networks.dense import autoencoder_network, dense_network
from skdl.networks.recurrent import recurrent_network
from skdl.networks.stack import Body, Head, Tokens

__all__ = [
    "Body",
    "Head",
    "Tokens",
    "autoencoder_network",
    "convolutional_network",
    "dense_network",
    "recurrent_network",
]
