"""`KerasClassifier` and `KerasRegressor`. Only `scikeras_base` imports SciKeras."""
