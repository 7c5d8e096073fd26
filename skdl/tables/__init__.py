"""From a raw table to numbers, and what a network needs to know of their columns."""
