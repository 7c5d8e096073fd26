"""The scikit-learn face: parameters, input and target checks, fit and predict.

Predicting needs no back end. So the modules that define the ready-made estimators import Keras,
and the modules that need it, only inside the methods that build or train.
"""

from skdl.environment import prepare_back_ends

prepare_back_ends()  # the user's own code may import Keras before the first fit does
