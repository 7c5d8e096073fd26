"""What "auto" means: rules over the kind and size of the input.

Rules change by small steps, so that a fold and the refit on all rows get nearly the same settings.
Values that shape a compiled program come from a short ladder, so that folds still share one.
`benchmarks.search_defaults` varies the constants that are gathered in recipes.
"""

from skdl.estimators.defaults.rules import Defaults, Job, Kind

__all__ = ["Defaults", "Job", "Kind"]
