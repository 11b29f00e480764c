import numpy as np
import pytest

from mouthed.verification.scoring import CosineScorer, Embedded, VoteScorer


def test_a_users_classifier_gives_the_share_of_visemes_that_vote_for_them():
    rng = np.random.default_rng(0)
    own, anchors, strangers = rng.normal(0, 0.1, (3, 40, 16)) + np.eye(16)[[0, 1, 1], None]
    scorer = VoteScorer(anchors)
    template = scorer.enroll([Embedded(own[:30])])
    assert scorer.score(template, Embedded(np.r_[own[30:33], strangers[:1]])) == pytest.approx(0.755, abs=0.005)


def test_a_cohort_normalises_a_cosine_by_each_sides_nearest_tenth():
    vectors = np.random.default_rng(0).normal(size=(202, 8))
    template, log, *cohort = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    nearest = [sorted(side @ other for other in cohort)[-20:] for side in (template, log)]
    expected = np.mean([(template @ log - np.mean(side)) / np.std(side) for side in nearest])
    assert CosineScorer(np.array(cohort)).score(template, Embedded(log[None], 0.3)) == pytest.approx(
        expected - 0.3, 1e-3
    )
