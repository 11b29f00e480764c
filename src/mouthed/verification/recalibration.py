"""Setting a trained model's threshold again, for another rate or another device."""

from dataclasses import replace
from pathlib import Path

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import WEIGHTS, check_destination, write_model
from mouthed.core.progress import ProgressCallback
from mouthed.sensors.base import Hints
from mouthed.verification.calibration import Calibration, check_rate_measurable, trials_among
from mouthed.verification.card import model_card
from mouthed.verification.model import VerificationModel
from mouthed.verification.takes import named_rows, read_people

_MIN_LIVENESS_PASS_RATE = 0.8


def calibrate_on(
    model: VerificationModel, manifest: Path, rate: float, hints: Hints, progress: ProgressCallback
) -> Calibration:
    takes = read_people(named_rows(manifest), hints, progress)
    with about(manifest):
        if heard := next((take for take in takes if take.trained(model.info)), None):
            raise MouthedError(
                f"the model was trained on '{heard.row.speaker}', which would flatter it. "
                "Leave them out, or rename them if they are somebody else."
            )
        speakers = [take.speaker for take in takes]
        people = len(set(speakers))
        check_rate_measurable(rate, people, people * (people - 1))
    trials = trials_among(speakers, [model.embed(take.utterance) for take in takes], model.scorer)
    warn_of_low_liveness(sum(model.is_live(take.utterance) for take in takes) / len(takes), progress)
    return Calibration.of(trials, rate, any(take.simulated for take in takes))


def warn_of_low_liveness(passing: float, progress: ProgressCallback) -> None:
    if passing < _MIN_LIVENESS_PASS_RATE:
        progress.notice(
            f"The face check passes only {passing:.0%} of these people's logs, and `verify` rejects the rest. "
            "Train for longer, on logs from this device that keep the band below 40 Hz."
        )


def write_calibrated(model: VerificationModel, calibration: Calibration, out: Path, overwrite: bool) -> None:
    """The weights stay as they are, so enrolled users stay enrolled."""
    info = replace(model.info, inference=replace(model.info.inference, calibration=calibration))
    check_destination(out, overwrite)
    write_model(out, info, model.graphs, (model.folder / WEIGHTS).read_bytes(), model_card(info))
