"""Privacy: budgets, anonymising recordings, erasing a person, the command head, and auditing models."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.api.arguments import AnyPath, listed, optional_path, require_training
from mouthed.api.recognition import Model
from mouthed.core.errors import MouthedError
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.audit.report import AuditReport
    from mouthed.data.dataset import Data, Dataset
    from mouthed.privacy.erasure import Erasure
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName


@dataclass(frozen=True)
class PrivacyBudget:
    epsilon: float
    delta: float
    sampling_rate: float
    noise_multiplier: float
    steps: int


def privacy_budget(
    *,
    sampling_rate: float,
    steps: int,
    delta: float = 1e-5,
    noise_multiplier: float | None = None,
    epsilon: float | None = None,
) -> PrivacyBudget:
    """Give DP-SGD's noise multiplier or its epsilon, and get both."""
    from mouthed.core.ledger import Spend
    from mouthed.privacy.accounting import epsilon_of, noise_for

    if epsilon is not None and noise_multiplier is None:
        noise_multiplier = noise_for(epsilon, delta, sampling_rate, steps)
    elif epsilon is not None or noise_multiplier is None:
        raise MouthedError("give either --noise-multiplier or --epsilon, and the other is worked out.")
    spend = Spend(sampling_rate, noise_multiplier, steps)
    return PrivacyBudget(epsilon_of([spend], delta), delta, sampling_rate, noise_multiplier, steps)


@dataclass(frozen=True)
class NoiseGuarantee:
    epsilon: float
    delta: float
    clip_norm: float
    sigma: float
    bits: float  # the most that one reading lets through


def noise_guarantee(
    *, clip_norm: float, sigma: float | None = None, epsilon: float | None = None, delta: float = 1e-5, uses: int = 1
) -> NoiseGuarantee:
    """Give the sigma of noise on an utterance or the epsilon of one reading, and get the epsilon of `uses` readings."""
    from mouthed.privacy.accounting import DELTA_RANGE, check_range
    from mouthed.privacy.mechanisms import GaussianMechanism

    if (sigma is None) == (epsilon is None):
        raise MouthedError("give either --sigma or --epsilon, and the other is worked out.")
    check_range("--delta", delta, *DELTA_RANGE)
    check_range("--uses", uses, 1, 1e6)
    for flag, value in (("--clip-norm", clip_norm), ("--sigma", sigma), ("--epsilon", epsilon)):
        check_range(flag, 1 if value is None else value, 1e-6, 1e6)
    each = (
        GaussianMechanism(clip_norm, sigma) if sigma else GaussianMechanism.calibrated(clip_norm, epsilon or 0, delta)
    )
    return NoiseGuarantee(each.epsilon(delta, uses), delta, clip_norm, each.sigma, each.bits)


@dataclass(frozen=True)
class ClipNorms:
    points: float
    features: float


def clip_norms(
    model: ModelName, public: Data, *, hints: Hints | None = None, progress: ProgressCallback = NO_PROGRESS
) -> ClipNorms:
    """Measure the norms that 98% of some public recordings stay within, for noise on points and on features."""
    require_training()
    from mouthed.data.dataset import as_dataset
    from mouthed.training.dp import feature_noise

    rows = as_dataset(public, need_text=False)
    return ClipNorms(**feature_noise.clip_norms(model, rows, hints or rows.hints, progress))


def fit_head(
    model: ModelName,
    data: Data,
    *,
    commands: AnyPath | Sequence[str],
    out: AnyPath,
    label_epsilon: float | None = None,
    answer_epsilon: float | None = None,
    allow_guessing: bool = False,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> Model:
    """Fit a classifier of public commands on top of a model, with randomised response on its labels or answers."""
    from mouthed.data.dataset import as_dataset
    from mouthed.recognition import head_fitting
    from mouthed.recognition.card import use_notices
    from mouthed.text.language import read_prompts
    from mouthed.text.normalize import normalize

    rows = as_dataset(data)
    phrases = read_prompts(Path(commands)) if isinstance(commands, str | PathLike) else list(map(normalize, commands))
    info = head_fitting.fit_head(
        model, rows, phrases, Path(out), label_epsilon=label_epsilon, answer_epsilon=answer_epsilon,
        allow_guessing=allow_guessing, overwrite=overwrite, hints=hints or rows.hints, progress=progress,
    )  # fmt: skip
    for text in use_notices(info):
        progress.notice(text)
    return Model(Path(out), info)


def erase(speaker: str, *places: AnyPath, dry_run: bool = False) -> Erasure:
    """Delete a person's rows, recordings, cached features and taught examples, and list the models trained on them.

    `places` are manifests, models, or folders that are searched for both.
    """
    from mouthed.privacy import erasure
    from mouthed.recognition.teaching import forget

    if not places:
        raise MouthedError("there is nowhere to look. Give manifests, models, or the folders that hold them.")
    return erasure.erase(speaker, list(map(Path, places)), forget, dry_run)


def anonymize(
    data: Data,
    *,
    out: AnyPath,
    keep: str | Sequence[str] = (),
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> Dataset:
    """Put the motion of each depth or video recording on one neutral face, in a new folder. Habits of speech remain."""
    from mouthed.data.dataset import as_dataset, read_manifest
    from mouthed.privacy.anonymization import anonymize_corpus

    rows = as_dataset(data, need_text=False)
    anonymize_corpus(rows, Path(out), listed(keep), hints or rows.hints, progress)
    return read_manifest(Path(out, "manifest.csv"))


def privacy_audit(
    model: ModelName,
    *,
    members: Data,
    others: Data,
    attributes: str | Sequence[str] = (),
    start_from: ModelName | None = None,
    retrain: bool = False,
    epsilons: Sequence[float] = (),
    minutes: float = 5.0,
    report: AnyPath | None = None,
    hints: Hints | None = None,
    overwrite: bool = False,
    progress: ProgressCallback = NO_PROGRESS,
) -> AuditReport:
    """Attack a model: membership inference, re-identification, attribute inference and inversion."""
    require_training()
    from mouthed.audit.audit import SWEEP, AuditOptions, audit
    from mouthed.audit.report import AuditReport
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset

    if page := optional_path(report):
        refuse_existing(page, overwrite)
    inside = as_dataset(members)
    options = AuditOptions(
        model=model, members=inside, others=as_dataset(others), attributes=listed(attributes), start_from=start_from,
        retrain=retrain, epsilons=epsilons or SWEEP, minutes=minutes, hints=hints or inside.hints,
    )  # fmt: skip
    found = AuditReport(audit(options, progress))
    if page:
        found.write(page, f"Privacy audit of {Path(model).name}")
    return found
