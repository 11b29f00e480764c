"""What a model does with faces, and with kinds of input, that it was not trained on."""

import numpy as np
import pytest
import torch

import mouthed
from mouthed.training.models.familiarity import FamiliarityStem


def faces(seed, count, rng):
    """Recordings [40, 2 + 12] whose details lie near a subspace of the face's own."""
    basis = np.random.default_rng(seed).normal(size=(3, 12))
    details = rng.normal(size=(count, 40, 3)) @ basis + rng.normal(0, 0.05, (count, 40, 12))
    return np.dstack([rng.normal(size=(count, 40, 2)), details]).astype(np.float32)


def uses_details(stem, recordings):
    frames = torch.from_numpy(recordings)
    return (stem.eval()(frames) != stem.general(frames[..., :2])).any(2).any(1).float().mean().item()


def test_details_count_only_on_a_familiar_face():
    rng, stem = np.random.default_rng(0), FamiliarityStem(14, [12], 8)
    assert uses_details(stem, faces(1, 20, rng)) == 0
    stem.fit(list(faces(1, 30, rng)))
    assert uses_details(stem, faces(1, 50, rng)) > 0.9
    assert uses_details(stem, faces(2, 50, rng)) == 0


def test_private_training_keeps_no_statistics_of_the_faces(tmp_path):
    from safetensors.numpy import load_file

    people = mouthed.simulate("video", tmp_path / "people", speakers=10, takes=1, seed=7)
    model = mouthed.train(people, out=tmp_path / "m", epsilon=8, steps=1)
    ours, theirs = (
        load_file(m.folder / "weights.safetensors") for m in (model, mouthed.Recognizer.load("starter:video"))
    )
    gates = [name for name in ours if name.endswith(("whitening", "threshold"))]
    assert len(gates) == 4
    for name in gates:
        np.testing.assert_allclose(ours[name], theirs[name], rtol=1e-6)


def test_a_model_refuses_a_kind_that_it_never_learned_from(model, landmarks, take):
    recognizer, points = mouthed.Recognizer.load(model), mouthed.PointClip(landmarks + np.array([0, 0, 0.4]), 25)
    recognizer.transcribe(take.clip)
    with pytest.raises(mouthed.MouthedError, match="holds sparse points, and the model has only learned from depth"):
        recognizer.transcribe(points, always_answer=True)
    with pytest.raises(mouthed.MouthedError, match="holds sparse points"):
        stream = recognizer.stream()
        stream.push(points), stream.flush()


def test_adding_a_word_does_not_harm_the_rest(tmp_path):
    others = mouthed.simulate("video", tmp_path / "others", speakers=6, takes=5, seed=8)
    takes = mouthed.simulate("video", tmp_path / "takes", speakers=1, takes=14, seed=9, prompts=["mushroom"])
    model = mouthed.train(takes[:10], out=tmp_path / "m", start_from="starter:video", steps=120)
    assert mouthed.evaluate(model, takes[10:]).wer <= 0.25
    assert mouthed.compare(model, "starter:video", others).gap.value < 0.03
