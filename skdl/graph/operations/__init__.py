"""One module for each kind of operation: how it is read from Keras, and what it computes."""
