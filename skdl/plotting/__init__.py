"""Training curves and the scores of searches. matplotlib is imported only to draw."""

from skdl.plotting.history import HistoryDisplay
from skdl.plotting.search import SearchDisplay

__all__ = ["HistoryDisplay", "SearchDisplay"]
