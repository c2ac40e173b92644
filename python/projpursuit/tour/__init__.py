"""Tours: projections of a table onto a smoothly moving plane."""

import lazy_loader

# Imports are lazy, because only `Viewer` needs anywidget.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
