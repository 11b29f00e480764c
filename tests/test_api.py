"""The Python API, as a researcher uses it."""

import json
import platform
import subprocess
import sys
from dataclasses import replace
from importlib import metadata, resources

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import mouthed
from mouthed import Dataset, Hints, MouthedError
from mouthed.sensors import registry
from mouthed.sensors.video.sensor import VideoSensor

PHRASES = ["open map", "who is she", "call home"]
TINY = {"network": {"width": 16, "blocks": ["convolution"]}, "schedule": {"learning_rate": 0.03, "batch_frames": 400}}
STEPS = 60
VALUES = 7


class OwnNetwork(nn.Module):
    def __init__(self, width=20, norm=nn.Identity):
        super().__init__()
        self.convolution, self.norm = nn.Conv1d(VALUES, width, 3, padding=1), norm(width)

    def forward(self, features):
        return self.norm(self.convolution(features.transpose(1, 2))).relu().transpose(1, 2)


def own_network(**options):
    torch.manual_seed(0)
    return OwnNetwork(**options)


def spoken(text, rng):
    """Features in which each word raises a channel of its own, between two rests."""
    words = " ".join(PHRASES).split()
    rest = np.zeros((5, VALUES))
    parts = [np.tile(3 * np.eye(VALUES)[words.index(word)], (rng.integers(6, 9), 1)) for word in text.split()]
    frames = np.concatenate([rest, *parts, rest])
    return frames + rng.normal(0, 0.1, frames.shape)


def people(names, takes=2):
    rng = np.random.default_rng(list(names))
    speakers, texts = zip(*((f"p{n}", text) for n in names for text in PHRASES * takes), strict=True)
    return Dataset.from_arrays([spoken(text, rng) for text in texts], texts, speaker=speakers)


def weights(model):
    return (model.folder / "weights.safetensors").read_bytes()


@pytest.fixture(scope="module")
def train_set():
    return people(range(4))


@pytest.fixture(scope="module")
def test_set():
    return people(range(4, 8))


@pytest.fixture(scope="module")
def trained(train_set, tmp_path_factory):
    return mouthed.train(train_set, out=tmp_path_factory.mktemp("trained") / "model", config=TINY, steps=STEPS, seed=3)


@pytest.fixture(scope="module")
def untrained(train_set, tmp_path_factory):
    return mouthed.train(train_set, out=tmp_path_factory.mktemp("untrained") / "model", config=TINY, steps=1)


@pytest.fixture(scope="module")
def own(train_set, tmp_path_factory):
    out = tmp_path_factory.mktemp("own") / "model"
    return mouthed.train(train_set, out=out, network=own_network(), config=TINY, steps=STEPS)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    return mouthed.simulate("video", tmp_path_factory.mktemp("videos"), speakers=1, takes=18, prompts=PHRASES)


@pytest.fixture
def clean_registry(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def test_importing_loads_no_numerical_library():
    code = "import sys, mouthed; mouthed.train, mouthed.Model; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "mouthed.api.training" in loaded
    assert not {"numpy", "torch", "onnxruntime", "scipy"}.intersection(loaded)


def test_every_public_name_loads():
    assert sorted(mouthed._HOMES) == sorted(mouthed.__all__)
    assert [getattr(mouthed, name).__name__ for name in mouthed.__all__] == mouthed.__all__
    assert not hasattr(mouthed, "transcribe")


def test_the_version_is_one_everywhere_and_types_are_declared(cli):
    run = cli("--version")
    assert (run.code, run.out.split()[-1]) == (0, mouthed.__version__)
    assert metadata.version("mouthed") == mouthed.__version__
    assert resources.files("mouthed").joinpath("py.typed").is_file()


def test_simulate_gives_a_dataset_that_its_seed_repeats(videos, tmp_path):
    assert [row.text for row in videos] == PHRASES * 6 and all(row.simulated for row in videos)
    same, other = (
        mouthed.simulate("video", tmp_path / str(seed), speakers=1, takes=1, prompts=PHRASES, seed=seed)
        for seed in (0, 1)
    )
    first, again, stranger = (np.array(list(each.recording(0).landmarks)) for each in (videos, same, other))
    assert np.array_equal(first, again) and not np.allclose(first[0], stranger[0])
    with pytest.raises(MouthedError, match="no sensor named 'radar'"):
        mouthed.simulate("radar", tmp_path / "radar")
    with pytest.raises(MouthedError, match="speaker"):
        mouthed.simulate("video", tmp_path / "typo", speaker=1)


def test_simulate_works_in_a_script_without_a_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(
        "import mouthed\nprint(len(mouthed.simulate('video', 'o', speakers=2, takes=1)))"
    )
    assert subprocess.check_output([sys.executable, "script.py"], cwd=tmp_path, text=True).split() == ["2"]


def test_read_finds_the_sensor_and_names_a_missing_file(videos, clip_file, tmp_path):
    assert isinstance(mouthed.read(videos[0].path), mouthed.LandmarkClip)
    assert isinstance(mouthed.read(str(clip_file)), mouthed.DepthClip)
    np.savez(tmp_path / "own.npz", features=np.ones((30, 2)), fps=10)
    assert mouthed.read(tmp_path / "own.npz").seconds == 3
    with pytest.raises(MouthedError, match=r"gone\.npz"):
        mouthed.read(tmp_path / "gone.npz")


def test_check_takes_a_path_a_recording_a_manifest_or_a_dataset(videos, train_set):
    found = mouthed.check(videos[0].path)
    assert found.usable and found.facts == mouthed.check(videos.recording(0)).facts
    assert mouthed.check(videos.name).facts["recordings"] == 18
    assert not mouthed.check(train_set).problems
    twice = mouthed.check(train_set + people(range(4))[:1])
    assert twice.facts["speakers"] == 4 and "is the same recording as" in twice.problems[0]


def test_a_model_of_arrays_reads_new_people(trained, untrained, test_set):
    assert mouthed.evaluate(trained, test_set).wer < 0.1 < 0.3 < mouthed.evaluate(untrained, test_set).wer
    assert trained.transcribe(test_set.recording(1)).text == PHRASES[1]
    with pytest.raises(MouthedError, match=r"frames of \[3\].*frames of \[7\]"):
        trained.transcribe(mouthed.FeatureClip(np.eye(3)))


def test_features_embeddings_and_log_probs(trained, test_set):
    recognizer, clip = trained.recognizer, test_set.recording(0)
    frames, (letters, parts) = len(clip.features), trained.info.inference.alphabet.sizes
    np.testing.assert_array_equal(recognizer.features(clip), clip.features)
    assert recognizer.embeddings(clip).shape == (frames, 16)
    log_probs = recognizer.log_probs(clip)
    assert log_probs.shape == (2 * frames, letters + parts)
    for head in np.split(np.exp(log_probs), [letters], 1):
        np.testing.assert_allclose(head.sum(1), 1, 1e-4)


def test_a_model_records_its_run(trained):
    stored = mouthed.Model.load(trained.folder)
    run, curve = stored.info.training, pd.DataFrame(stored.curve)
    assert (run.seed, run.steps, stored.info.recipe["network"]["width"]) == (3, STEPS, 16)
    assert run.versions == {
        "python": platform.python_version(),
        "mouthed": mouthed.__version__,
        "torch": torch.__version__,
        "numpy": np.__version__,
    }
    assert stored.curve == trained.curve and list(curve) == ["step", "loss", "valid_wer"]
    assert curve.step.is_monotonic_increasing and curve.step.iloc[-1] == STEPS
    assert curve.loss.iloc[-1] < curve.loss.iloc[0] / 2


def test_what_a_model_records_repeats_its_run(trained, train_set, tmp_path):
    info = mouthed.Model.load(trained.folder).info
    again, other = (
        mouthed.train(train_set, out=tmp_path / str(seed), config=info.recipe, steps=info.training.steps, seed=seed)
        for seed in (info.training.seed, 4)
    )
    assert weights(again) == weights(trained) != weights(other)
    assert again.curve == trained.curve


def test_progress_goes_to_the_callback_and_a_model_is_not_replaced(train_set, tmp_path, capsys):
    updates = []
    progress = mouthed.ProgressCallback(update=lambda stage, done: updates.append((stage.split(",")[0], done)))
    first = mouthed.train(train_set, out=tmp_path / "model", config=TINY, steps=2, progress=progress)
    assert ("Reading recordings", 1) in updates and updates[-1] == ("Training", 1)
    assert not capsys.readouterr().out
    with pytest.raises(MouthedError, match="overwrite"):
        mouthed.train(train_set, out=first, config=TINY, steps=2)


def test_a_private_model_records_nothing_of_its_data(train_set, tmp_path):
    options = {"config": TINY, "steps": 2, "epsilon": 20, "grammar": mouthed.Language("commands", "\n".join(PHRASES))}
    model = mouthed.train(train_set, out=tmp_path / "model", network=own_network(), seed=5, **options)
    stored = json.loads((model.folder / "model.json").read_text())
    assert 19 < stored["ledger"]["epsilon"] <= 20 and model.curve == []
    assert set(stored["training"]) == {"parameters", "distilled", "has_private_runs", "device", "seed", "versions"}
    assert stored["seen"] == {"speakers": [], "recordings": []}
    again = mouthed.train(train_set, out=tmp_path / "again", network=own_network(), seed=5, **options)
    assert weights(again) != weights(model), "the recorded seed must not give the noise away"
    with pytest.raises(MouthedError, match="has buffers"):
        mouthed.train(train_set, out=tmp_path / "refused", network=own_network(norm=nn.BatchNorm1d), **options)
    assert not (tmp_path / "refused").exists()


def test_an_own_network_is_scored_without_its_code(own, test_set, tmp_path, cli):
    assert mouthed.evaluate(own, test_set).wer < 0.1
    clip = test_set.recording(2)
    assert own.recognizer.embeddings(clip).shape[1] == 20
    np.savez(tmp_path / "clip.npz", features=clip.features, fps=clip.fps)
    assert cli("transcribe", own.folder, tmp_path / "clip.npz", "--json").json["text"] == PHRASES[2]


def test_an_own_network_is_copied_and_may_have_batch_norm(train_set, test_set, tmp_path):
    network = own_network(norm=nn.BatchNorm1d)
    before = {name: tensor.clone() for name, tensor in network.state_dict().items()}
    model = mouthed.train(train_set, out=tmp_path / "model", network=network, config=TINY, steps=STEPS)
    assert mouthed.evaluate(model, test_set).wer < 0.1
    torch.testing.assert_close(dict(network.state_dict()), before, rtol=0, atol=0)


def test_an_own_network_is_continued_with_start_from(own, trained, train_set, test_set, tmp_path):
    def continued(start_from, network):
        return mouthed.train(train_set, out=tmp_path / "model", start_from=start_from, network=network, steps=1)

    for start_from, network, remedy in (
        (own, None, "given that module as network="),
        (own, own_network(width=24), "Give the module that it was trained with"),
        (trained, own_network(), "Leave out network="),
    ):
        with pytest.raises(MouthedError, match=remedy):
            continued(start_from, network)
    assert mouthed.evaluate(continued(own, own_network()), test_set).wer < 0.1


class Strided(OwnNetwork):
    def forward(self, features):
        return super().forward(features)[:, ::2]


class Looped(OwnNetwork):
    def forward(self, features):
        return torch.stack([features[:, frame] for frame in range(features.shape[1])], 1)


@pytest.mark.parametrize(
    ("network", "cause"),
    [(nn.Linear(3, 8), r"\[batch, frames, 7\]"), (Strided(), "Keep every frame"), (Looped(), "cannot be exported")],
)
def test_an_unfit_network_is_refused_before_training(network, cause, train_set, tmp_path):
    stages = set()
    progress = mouthed.ProgressCallback(update=lambda stage, done: stages.add(stage))
    with pytest.raises(MouthedError, match=cause):
        mouthed.train(train_set, out=tmp_path / "model", network=network, steps=2, progress=progress)
    assert stages == {"Reading recordings"}


class FewMeasures(VideoSensor):
    name = "few-measures"

    def features(self, recording, settings):
        usual = super().features(recording, settings)
        return replace(usual, frames=usual.frames[:, :5])


def test_an_own_front_end_for_a_built_in_sensor(videos, clean_registry, tmp_path):
    mouthed.register_sensor(FewMeasures())
    ours = mouthed.read_manifest(videos.name, hints=Hints(sensor="few-measures"))
    config = TINY | {"schedule": TINY["schedule"] | {"flat_start": 0.5}}  # or so short a run learns only the blank
    model = mouthed.train(ours, out=tmp_path / "model", config=config, steps=STEPS)
    assert model.info.sensor == "few-measures" and model.recognizer.features(videos[0].path).shape[1] == 5
    result = mouthed.evaluate(model, videos.name)
    assert result.rates.failed == 0 and result.wer < 0.3
    assert model.transcribe(videos.recording(0)).text == result.rows[0]["hypothesis"]
    with pytest.raises(MouthedError, match="cannot stream"):  # its parent's listener would give the parent's features
        model.recognizer.stream()
    registry._registered.clear()
    with pytest.raises(MouthedError, match="no sensor named 'few-measures'"):
        mouthed.evaluate(model, videos)


def test_an_own_front_end_needs_a_name_of_its_own(videos, clean_registry, tmp_path):
    nameless = type("Nameless", (VideoSensor,), {})()
    with pytest.raises(MouthedError, match="is a built-in sensor"):
        mouthed.register_sensor(nameless)
    for sensor in (nameless, FewMeasures()):
        with pytest.raises(MouthedError, match="register"):
            mouthed.train(videos, out=tmp_path / "model", hints=Hints(sensor=sensor), steps=1)


def test_results_go_into_pandas(untrained, test_set):
    result = mouthed.evaluate(untrained, test_set, by="speaker")
    rows, summary = pd.DataFrame(result.rows), pd.DataFrame(result.summary).set_index("group")
    assert list(rows.text) == [row.text for row in test_set]
    assert rows.word_errors.sum() / rows.words.sum() == result.wer == summary.wer["all"] > 0
    for speaker, own in rows.groupby("speaker"):
        assert own.word_errors.sum() / own.words.sum() == summary.wer[f"speaker = {speaker}"]


def test_results_show_themselves_as_escaped_html(trained, test_set):
    sites = ["<script>alert(1)</script>"] * 3
    data = Dataset.from_arrays(map(test_set.recording, range(3)), PHRASES, site=sites)
    page = mouthed.evaluate(trained, data, by="site")._repr_html_()
    assert page.startswith("<table>") and "&lt;script&gt;" in page and "<script>" not in page


def test_evaluate_applies_a_grammar_and_writes_a_report(trained, test_set, tmp_path):
    (tmp_path / "one.txt").write_text(PHRASES[0])
    options = {"grammar": tmp_path / "one.txt", "always_answer": True, "report": tmp_path / "report.html"}
    assert {row["hypothesis"] for row in mouthed.evaluate(trained, test_set, **options).rows} == {PHRASES[0]}
    assert "WER" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(MouthedError, match="overwrite"):
        mouthed.evaluate(trained, test_set, **options)


def test_compare_pairs_two_models_on_one_test_set(trained, untrained, train_set, test_set):
    paired = mouthed.compare(trained, untrained, test_set)
    assert paired.gap.value == pytest.approx(paired.first.wer - paired.second.wer)
    assert paired.significant and paired.gap.high < 0 and "beyond chance" in paired._repr_html_()
    itself = mouthed.compare(paired.second, paired.second)
    assert (itself.gap.value, itself.gap.low, itself.significant) == (0, -itself.gap.high, False)
    with pytest.raises(MouthedError, match="not of the same recordings"):
        mouthed.compare(paired.first, mouthed.evaluate(trained, train_set[:5]))
    with pytest.raises(MouthedError, match="test set"):
        mouthed.compare(trained, untrained)


def test_teach_names_phrases_freely_and_removes_them(trained, train_set, test_set, tmp_path):
    names = dict(zip(PHRASES, ("red", "green", "blue"), strict=True))
    examples = Dataset.from_arrays(map(train_set.recording, range(12)), [names[row.text] for row in train_set[:12]])
    taught = mouthed.teach(trained, examples, out=tmp_path / "taught")
    assert (sorted(taught.phrases), taught.examples, taught.right) == (["blue", "green", "red"], 12, 1)
    assert [taught.transcribe(test_set.recording(at), always_answer=True).text for at in range(3)] == [*names.values()]
    assert sorted(mouthed.teach(taught, out=tmp_path / "fewer", remove="green").phrases) == ["blue", "red"]


def test_crossval_trains_or_teaches_each_fold(trained, test_set, tmp_path):
    result = mouthed.crossval(test_set, hold_out="speaker", folds=2, network=own_network(), config=TINY, steps=STEPS)
    rows = pd.DataFrame(result.rows)
    assert sorted(rows.path) == sorted(row.name for row in test_set) and result.wer < 0.2
    assert rows.fold.nunique() == 2 and (rows.groupby("speaker").fold.nunique() == 1).all()
    assert not any("trained on" in notice for notice in result.notices)
    taught = mouthed.crossval(test_set, hold_out="speaker", teach=trained, out=tmp_path / "rows.csv")
    assert taught.wer < 0.2 and pd.read_csv(tmp_path / "rows.csv").fold.nunique() == 4
    with pytest.raises(MouthedError, match="trains nothing"):
        mouthed.crossval(test_set, hold_out="speaker", teach=trained, epsilon=1)


def test_anonymize_keeps_the_words_and_only_the_columns_asked_for(take, tmp_path):
    data = Dataset.from_arrays([take.clip], ["what is the weather"], speaker=["Ada"], site=["lab"], age=[36])
    anonymous = mouthed.anonymize(data, out=tmp_path / "anonymous", keep="site")
    (row,) = anonymous
    assert set(row.columns) == {"path", "text", "speaker", "site"}
    assert (row.text, row.columns["site"]) == ("what is the weather", "lab") and row.speaker.startswith("anon-")
    assert anonymous.recording(0).seconds == pytest.approx(take.clip.seconds, abs=0.1)


def test_privacy_audit(trained, train_set, test_set, tmp_path):
    report = mouthed.privacy_audit(trained, members=train_set, others=test_set[:18], report=tmp_path / "audit.html")
    assert (report.findings["members"], report.findings["others"], report.findings["ledger"]) == (24, 18, None)
    assert report.tables[0].title == "Membership" and "no guarantee" in report._repr_html_()
    assert "Membership" in (tmp_path / "audit.html").read_text("utf-8")
    with pytest.raises(MouthedError, match="in both"):
        mouthed.privacy_audit(trained, members=train_set, others=train_set)
