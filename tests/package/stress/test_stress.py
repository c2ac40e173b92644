"""Degenerate tables under every option give a valid result, or an error that they warrant."""

import warnings

import numpy as np
import pytest
from hypothesis import HealthCheck, given, note, settings
from hypothesis import strategies as st

import projpursuit as pp
from tests.package.stress.assertions import assert_no_nan, assert_no_worse_than_mean
from tests.package.stress.cases import CASES
from tests.package.stress.inputs import StressInput, generate_inputs


def run_case(case, data, options):
    """Check the result, and return whether there was one. An unwarranted error propagates."""
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        try:
            result = case.run(data, **options)
        except (ValueError, TypeError) as error:
            if any(rejection.explains(error, data, options) for rejection in case.rejections):
                return False
            raise
        assert_no_nan(result)
        case.check(result, data, options)
    return True


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=60, suppress_health_check=list(HealthCheck))
@given(source=st.data())
def test_result_is_valid_or_error_is_warranted(name, source):
    case = CASES[name]
    data = source.draw(generate_inputs(case.defects))
    options = {key: source.draw(st.sampled_from(values)) for key, values in case.options.items()}
    note(options)
    run_case(case, data, options)


@pytest.mark.parametrize("name", CASES)
def test_no_error_is_accepted_for_a_regular_table(name):
    case, values = CASES[name], np.random.default_rng(0).normal(size=(150, 5))
    data = StressInput(values[:, 1:], values[:, 0])
    options = {key: choices[0] for key, choices in case.options.items()}
    assert not any(rejection.is_warranted(data, options) for rejection in case.rejections)
    assert run_case(case, data, options)


def test_spline_is_bounded_beside_an_extreme_x():
    for rng in map(np.random.default_rng, range(120)):
        x, y = rng.normal(size=12) + 1e12 * (np.arange(12) == 1), rng.normal(size=12)
        assert_no_worse_than_mean(pp.smooth.spline(x, y).fitted, y)
