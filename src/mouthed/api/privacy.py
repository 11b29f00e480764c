"""Anonymising recordings, and auditing models."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from mouthed.api.arguments import AnyPath, listed, optional_path, require_training
from mouthed.core.progress import NO_PROGRESS, ProgressCallback

if TYPE_CHECKING:
    from mouthed.audit.report import AuditReport
    from mouthed.data.dataset import Data, Dataset
    from mouthed.sensors.base import Hints
    from mouthed.sensors.registry import ModelName


def anonymize(
    data: Data,
    *,
    out: AnyPath,
    keep: str | Sequence[str] = (),
    hints: Hints | None = None,
    progress: ProgressCallback = NO_PROGRESS,
) -> Dataset:
    """Put the motion of each depth recording on one neutral face, in a new folder. Habits of speech remain."""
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
    from mouthed.audit.report import AuditReport, write_audit
    from mouthed.core.files import refuse_existing
    from mouthed.data.dataset import as_dataset

    if page := optional_path(report):
        refuse_existing(page, overwrite)
    inside = as_dataset(members)
    options = AuditOptions(
        model=model, members=inside, others=as_dataset(others), attributes=listed(attributes), start_from=start_from,
        retrain=retrain, epsilons=epsilons or SWEEP, minutes=minutes, hints=hints or inside.hints,
    )  # fmt: skip
    findings = audit(options, progress)
    if page:
        write_audit(page, findings, f"Privacy audit of {Path(model).name}")
    return AuditReport(findings)
