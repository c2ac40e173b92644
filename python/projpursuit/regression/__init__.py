"""Regression, classification and approximation by sums of ridge functions."""

import lazy_loader

# Lazy, so that `approximate_function` does not import scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
