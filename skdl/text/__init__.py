"""Tokens, word vectors and the vectorizers. Nothing here imports Keras."""
