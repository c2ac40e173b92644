"""Projection pursuit: project, score the projection, move the direction."""

import lazy_loader

# The public names are listed in `__init__.pyi`, and each module loads when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
