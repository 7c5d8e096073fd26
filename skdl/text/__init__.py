"""Tokens, word vectors and the two vectorizers. Nothing here imports Keras."""
