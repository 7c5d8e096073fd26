"""`KerasClassifier` and `KerasRegressor`. Only `classes` imports SciKeras."""
