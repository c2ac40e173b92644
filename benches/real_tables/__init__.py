"""Accuracy of the default settings on public tables, with every peer run live."""
