import itertools
import math

import numpy as np
import pytest
import scipy.stats
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

from harness.claims import rates, stats
from harness.claims.cells import Rate

quick = settings(max_examples=40, derandomize=True, deadline=None, database=None)
counts = st.integers(1, 250).flatmap(lambda trials: st.tuples(st.integers(0, trials), st.just(trials)))


@quick
@given(counts)
def test_the_exact_interval_is_scipys(count):
    assert stats.clopper_pearson(*count) == pytest.approx(
        tuple(scipy.stats.binomtest(*count).proportion_ci()), abs=1e-9
    )


@quick
@given(counts, counts)
def test_fisher_is_scipys(a, b):
    expected = scipy.stats.fisher_exact([[a[0], a[1] - a[0]], [b[0], b[1] - b[0]]], alternative="greater")
    assert stats.fisher(a, b) == pytest.approx(expected.pvalue, rel=1e-6)


def test_the_stratified_test_equals_enumerating_every_relabelling():
    strata = [([1, 1, 0], [0, 1]), ([1, 0], [0, 0, 0]), ([1, 1], [1, 0])]
    sums = [[sum(chosen) for chosen in itertools.combinations(a + b, len(a))] for a, b in strata]
    expected = np.mean([sum(draw) >= 5 for draw in itertools.product(*sums)])
    assert stats.stratified_exact(((sum(a), len(a)), (sum(b), len(b))) for a, b in strata) == pytest.approx(
        expected
    )


def test_stratifying_is_not_fooled_by_unequal_clusters():
    treated, control = {"easy": Rate(81, 90), "hard": Rate(1, 10)}, {"easy": Rate(9, 10), "hard": Rate(9, 90)}
    assert rates.higher(rates.pooled(treated.values()), rates.pooled(control.values())) == "supported"
    assert rates.p_within_clusters(treated, control) > 0.5


def test_holm():
    assert stats.holm([0.01, 0.04, 0.03, 0.6]) == pytest.approx([0.04, 0.09, 0.09, 0.6])


@quick
@given(st.lists(st.integers(-5, 5), min_size=2, max_size=8))
def test_the_sign_flip_test_is_scipys(differences):
    expected = scipy.stats.permutation_test(
        (differences,), np.sum, permutation_type="samples", alternative="greater"
    )
    assert stats.sign_flip(differences) == pytest.approx(expected.pvalue)


def test_many_clusters_are_sampled_and_never_give_zero():
    assert 0 < stats.sign_flip([1.0] * 40) < 1e-3 < 0.3 < stats.sign_flip([1.0, -1.0] * 20)


def test_the_bootstrap_over_three_seeds_enumerates_its_resamples():
    assert stats.percentile_bootstrap([2 / 72, 1 / 72, 2 / 72]) == pytest.approx((1 / 72, 2 / 72))


def test_kappa_is_scikit_learns_and_undefined_for_one_label():
    first, second = np.random.default_rng(0).random((2, 200)) < 0.3
    assert stats.kappa(first, first | second) == pytest.approx(cohen_kappa_score(first, first | second))
    assert math.isnan(stats.kappa([True] * 3, [True] * 3))


@pytest.mark.parametrize(("rate", "control"), [(0.05, 0.0), (0.4, 0.2)])
def test_the_trial_count_gives_the_promised_power(rate, control):
    trials = stats.trials_needed(rate, control)
    draws = np.random.default_rng(0).binomial(trials, (rate, control), (1500, 2))
    assert np.mean([stats.fisher((a, trials), (b, trials)) <= 0.05 for a, b in draws]) == pytest.approx(
        0.8, abs=0.035
    )
    assert stats.trials_needed(control, rate) is None


@pytest.mark.parametrize(
    ("rate", "verdict"),
    [(Rate(0, 216), "supported"), (Rate(0, 36), "inconclusive"), (Rate(20, 216), "refuted")],
)
def test_flat_needs_enough_trials(rate, verdict):
    assert rates.flat(rate, 0.02) == verdict


def test_clusters_that_share_trials_split_them_evenly():
    trials = [(concept, sample) for concept in "abc" for sample in range(6)]
    kept = rates.independent(trials, lambda trial: trial[1])
    assert [sample for _, sample in kept] == list(range(6))
    assert sorted(concept for concept, _ in kept) == list("aabbcc")
