"""Robust and two-sample pursuit, and dependence between blocks."""

import lazy_loader

# Lazily, so that the functions here do not import scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
