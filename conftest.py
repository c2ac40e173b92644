import signal

import matplotlib
import pytest
from hypothesis import settings

# A shell's background jobs inherit an ignored SIGINT, which the interrupt tests need handled.
signal.signal(signal.SIGINT, signal.default_int_handler)
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    from matplotlib import pyplot

    pyplot.close("all")
