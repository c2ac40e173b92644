from . import indices as indices
from .explore import ProjectionPursuit as ProjectionPursuit
from .explore import View as View
from . import tomography as tomography
from .density import DensityApproximation as DensityApproximation
from .density import PursuitDensity as PursuitDensity
from .density import approximate_density as approximate_density
