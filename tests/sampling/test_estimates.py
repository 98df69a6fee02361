import numpy as np
import pytest
from nludiv.sampling.design import Design
from nludiv.sampling.estimates import Change, Rate, p_value, reviews_to_halve
from scipy import stats


def plain(size, chance=1e-6):
    return Design(np.arange(size), np.full(size, 1 / size), np.full(size, chance))


def between(rate, baseline):
    return Change.of(rate.design, rate.errors - baseline.errors, rate.trials, rate.is_share)


def share(design, errors):
    return Rate(design, np.asarray(errors, float), np.ones(len(errors)), True)


@pytest.mark.parametrize("errors", [0, 1, 6, 75, 299, 300])
def test_a_plain_sample_gets_about_jeffreys_interval(errors):
    spread = np.random.default_rng(1).permutation(300) < errors
    found = share(plain(300), spread).estimate()
    assert found.estimate == pytest.approx(errors / 300)
    expected = stats.beta.interval(0.95, errors + 0.5, 300.5 - errors)
    assert (found.low, found.high) == pytest.approx(expected, abs=0.003)


def test_a_review_of_all_traffic_leaves_no_doubt():
    design = Design(np.arange(3), np.array([0.5, 0.3, 0.2]), np.ones(3))
    assert share(design, [0, 1, 0]).estimate() == pytest.approx((0.3, 0.3, 0.3))
    assert reviews_to_halve(design) is None
    assert p_value(between(share(design, [0, 1, 0]), share(design, [0, 0, 1])).estimate) < 1e-9


def test_certain_rows_bound_the_interval():
    design = Design(np.arange(11), np.array([0.9, *[0.01] * 10]), np.array([1, *[0.01] * 10]))
    found = share(design, [1] + [0] * 10).estimate()
    assert found.low == pytest.approx(0.9)
    assert 0.91 < found.high < 0.94


def test_a_slot_error_rate_can_pass_one():
    errors = np.random.default_rng(0).poisson(1.5, 200).astype(float)
    found = Rate(plain(200), errors, np.ones(200), False).estimate()
    assert found.estimate == pytest.approx(errors.mean())
    assert (found.low, found.high) == pytest.approx(
        stats.t.interval(0.95, 199, errors.mean(), stats.sem(errors)), abs=0.03
    )


@pytest.mark.parametrize(("broken", "fixed"), [(0, 0), (5, 5), (12, 3), (30, 15), (0, 8), (2, 20)])
def test_with_equal_shares_the_p_value_is_near_mcnemars(broken, fixed):
    order, design = np.random.default_rng(2).permutation(300), plain(300)
    change = between(share(design, order < broken), share(design, order >= 300 - fixed))
    exact = stats.binomtest(broken, broken + fixed).pvalue if broken + fixed else 1
    assert change.estimate().estimate == pytest.approx((broken - fixed) / 300)
    assert exact / 4 <= p_value(change.estimate) <= min(1, exact * 4)
    assert (p_value(change.estimate) < 0.05) == (not change.estimate().low <= 0 <= change.estimate().high)


def test_halving_takes_four_times_the_reviews_or_fewer_in_a_small_log():
    assert reviews_to_halve(plain(300)) == 1200
    # Of 1,000 rows, 1/n - 1/1000 falls to a quarter at n = 632.
    assert reviews_to_halve(plain(300, 0.3)) == pytest.approx(632, abs=15)
