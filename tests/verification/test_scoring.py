import numpy as np
import pytest

from mouthed.verification.scoring import Embedded, VoteScorer


def test_a_users_classifier_gives_the_share_of_visemes_that_vote_for_them():
    rng = np.random.default_rng(0)
    own, anchors, strangers = rng.normal(0, 0.1, (3, 40, 16)) + np.eye(16)[[0, 1, 1], None]
    scorer = VoteScorer(anchors)
    template = scorer.enroll([Embedded(own[:30])])
    assert scorer.score(template, Embedded(np.r_[own[30:33], strangers[:1]])) == pytest.approx(0.755, abs=0.005)
