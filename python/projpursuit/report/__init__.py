"""One call from a raw table to its findings (Huber's section 8)."""

from projpursuit.report._create import create_report
from projpursuit.report._results import Report

__all__ = ["Report", "create_report"]
