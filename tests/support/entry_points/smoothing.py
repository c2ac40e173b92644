import projpursuit as pp
from tests.support.entry_points import EntryPoint

NAMES = ("supersmoother", "spline", "running_lines", "running_median", "friedman_stuetzle")


def _create_fit_call(name):
    return lambda x, y, **options: getattr(pp.smooth, name)(x, y, **options).fitted


ENTRY_POINTS = [
    EntryPoint(f"smooth.{name}", _create_fit_call(name), takes="vectors", accepts_missing=True)
    for name in NAMES
]
