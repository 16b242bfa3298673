"""A failed calibration names the part of the predictive distribution that is wrong."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from pmhist.diagnostics.calibration import calibration

NORMAL = stats.norm.ppf((np.arange(1000) + 0.5) / 1000)


def finding(errors):
    """For a model that takes the errors to be standard normal."""
    return calibration(SimpleNamespace(pit=stats.norm.cdf(errors)), level=0.01)


@pytest.mark.parametrize(
    ("errors", "fault"),
    [
        (1.3 * NORMAL, "interval is too narrow"),
        (0.7 * NORMAL, "interval is too wide"),
        (NORMAL + 0.4, "median is too low"),
        (NORMAL - 0.4, "median is too high"),
        (np.where(NORMAL > 2, 2 * NORMAL, NORMAL), "upper tail is too light"),
        (np.where(NORMAL < -2, 2 * NORMAL, NORMAL), "lower tail is too light"),
        (np.minimum(NORMAL, 1.5 + NORMAL / 100), "upper tail is too heavy"),
        (np.maximum(NORMAL, -1.5 + NORMAL / 100), "lower tail is too heavy"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failure_says_what_failed(errors, fault):
    assert fault in finding(errors).message


def test_a_failure_gives_its_counts():
    message = finding(np.append(NORMAL[:-7], 5 + np.arange(7) / 10)).message
    assert (
        "7 of 1,000 observations lie above their 99.99% quantile, where it expects 0.1" in message
    )


def test_a_pass_names_no_fault():
    assert finding(NORMAL).status == "ok"
    assert " too " not in finding(NORMAL).message
