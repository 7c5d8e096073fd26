"""The scikit-learn face: parameters, input and target checks, fit and predict."""
