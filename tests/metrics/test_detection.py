import numpy as np
import pytest
from sklearn.metrics import roc_auc_score, roc_curve

from mouthed.metrics.detection import Detection


@pytest.mark.parametrize("seed", range(4))
def test_rates_match_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    positive = rng.random(900) < 0.4
    scores = (positive + rng.normal(size=900)).round(seed)
    found, (fpr, tpr, _) = (
        Detection.of(positive, scores, np.arange(900) // 3),
        roc_curve(positive, scores, drop_intermediate=False),
    )
    assert found.auc.low < found.auc.value == pytest.approx(roc_auc_score(positive, scores))
    assert found.tpr_at_1_percent_fpr.value == pytest.approx(tpr[fpr <= 0.01].max())
