from ._approximate import FunctionApproximation as FunctionApproximation
from ._approximate import approximate_function as approximate_function
from ._classifier import PursuitClassifier as PursuitClassifier
from ._regressor import PursuitRegressor as PursuitRegressor
from ._results import PathStep as PathStep
from ._results import RidgeFunction as RidgeFunction
