"""Cross-fitted scores, so that a plot does not show a supervised view's overfitting."""

from dataclasses import replace

import numpy as np

from projpursuit._core.explore import find_views
from projpursuit._typing import FloatArray, IntArray
from projpursuit.explore._problem import SearchProblem

FOLD_COUNT = 5
# With more rows for each column, a view of shuffled classes shows no visible separation.
MAX_ROWS_PER_COLUMN = 20
# With fewer, a fold would leave too few rows to fit.
MIN_ROW_COUNT = 20


def compute_held_out_scores(
    problem: SearchProblem, rows: IntArray, scores: FloatArray
) -> FloatArray:
    """Replace the `scores` of `rows` by those of views that were fitted without their fold.

    Each fold's views are mapped to the axes of `scores` by least squares on its training rows. The
    scores of an unsupervised index or of a long table are returned unchanged.
    """
    table, labels = problem.table, problem.spec.labels
    row_count, column_count = table.shape
    if labels is None or not MIN_ROW_COUNT <= row_count < MAX_ROWS_PER_COLUMN * column_count:
        return scores
    shuffled = np.random.default_rng(problem.settings.seed).permutation(row_count)
    folds = np.empty(row_count, np.int64)
    folds[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(row_count) % FOLD_COUNT
    values, held_out = table.take(rows).to_numpy(), np.empty_like(scores)
    axis_count = problem.settings.component_count
    for fold in range(FOLD_COUNT):
        training, is_test = np.flatnonzero(folds != fold), folds[rows] == fold
        spec = replace(problem.spec, labels=labels[training])
        try:
            with problem.run() as run:
                result = find_views(table.take(training).values, spec, problem.settings, run)
        except ValueError:  # The other folds have too low a rank for a view.
            return scores
        for view_index, start in enumerate(range(0, scores.shape[1], axis_count)):
            view = result["views"][min(view_index, len(result["views"]) - 1)]
            projected = (values - result["center"]) @ view["components"].T
            design = np.column_stack([projected, np.ones(len(rows))])
            axes = slice(start, start + axis_count)
            alignment = np.linalg.lstsq(design[~is_test], scores[~is_test, axes])[0]
            held_out[is_test, axes] = design[is_test] @ alignment
    return held_out
