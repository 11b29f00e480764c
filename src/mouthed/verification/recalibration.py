"""Setting a trained model's threshold again, for another rate or another device."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from mouthed.core.errors import MouthedError, about
from mouthed.core.model import WEIGHTS, write_model
from mouthed.core.progress import ProgressCallback
from mouthed.core.provenance import UNKNOWN, DataUse
from mouthed.data.dataset import Dataset
from mouthed.data.provenance import most_sensitive
from mouthed.sensors.base import Hints
from mouthed.sensors.vibration import gait
from mouthed.sensors.vibration.motion_removal import high_pass
from mouthed.sensors.vibration.orientation import Orientation
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.verification.calibration import DEFAULT_RATE, Calibration, check_rate_measurable, trials_among
from mouthed.verification.card import model_card
from mouthed.verification.model import VerificationModel, VerifierInfo
from mouthed.verification.takes import read_people

_MIN_LIVENESS_PASS_RATE = 0.8
_MIN_ACCEPTED = 0.4  # of owners at the default rate; below it, three failures in a row are an everyday event
_COUPLINGS = 24
_MIN_EXPLAINED = 0.5  # of the variance of the face's movement


def calibrated_on(
    model: VerificationModel, people: Dataset, rate: float, hints: Hints, progress: ProgressCallback
) -> VerifierInfo:
    takes = read_people(people, hints, progress)
    speakers, utterances = [take.speaker for take in takes], [take.utterance for take in takes]
    with about(people.name):
        if heard := next((take for take in takes if take.trained(model.info)), None):
            raise MouthedError(
                f"the model was trained on '{heard.row.speaker}', which would flatter it. "
                "Leave them out, or rename them if they are somebody else."
            )
        check_rate_measurable(rate, count := len(set(speakers)), count * (count - 1))
        trials = trials_among(speakers, list(map(model.embed, utterances)), model.scorer)
        calibration = Calibration.of(trials, rate, any(take.simulated for take in takes))
        still = [one for one in utterances if not one.is_moving] or utterances
        live = sum(map(model.is_live, still)) / len(still)
        _refuse_unfit(replace(calibration, rate=DEFAULT_RATE).true_accepts, live)
    warn_of_low_liveness(live, progress)
    device = {"orientation": Orientation.of(utterances), "couplings": jaw_couplings(utterances)}
    # These people are not named, since they may calibrate or test it again.
    use = DataUse(action="train", kind=most_sensitive(take.row for take in takes), naming=UNKNOWN)
    inference = replace(model.info.inference, calibration=calibration, **device)  # type: ignore[arg-type]
    return replace(model.info, inference=inference, provenance=model.info.provenance.grown([use]))


def at_rate(model: VerificationModel, rate: float) -> VerifierInfo:
    return replace(model.info, inference=replace(model.info.inference, calibration=model.calibration.at(rate)))


def jaw_couplings(utterances: Sequence[Utterance]) -> list[list[float]]:
    """Return a sample of how still wearers' jaws move the axes, or none if the loudness predicts that poorly.

    Couplings that are mostly chance would fit a loudspeaker as well as a face.
    """
    still = [one for one in utterances if not one.is_moving]
    couplings, explained = [], []
    for one in (still[at] for at in np.linspace(0, len(still) - 1, min(_COUPLINGS, len(still)), dtype=int)):
        couplings.append(found := gait.coupling(gait.jaw_reference(one.signal), one.bands.movement))
        explained.append(found @ found / (high_pass(one.bands.movement).var(0).sum() + 1e-12))
    return np.round(couplings, 3).tolist() if still and np.median(explained) > _MIN_EXPLAINED else []


def warn_of_low_liveness(passing: float, progress: ProgressCallback) -> None:
    if passing < _MIN_LIVENESS_PASS_RATE:
        progress.notice(
            f"The face check passes only {passing:.0%} of these people's logs, and `verify` rejects the rest. "
            "Train for longer, on logs from this device that keep the band below 40 Hz."
        )


def write_calibrated(model: VerificationModel, info: VerifierInfo, out: Path) -> None:
    """The weights stay as they are, so enrolled users stay enrolled."""
    write_model(out, info, model.graphs, (model.folder / WEIGHTS).read_bytes(), model_card(info))


def _refuse_unfit(matching: float, live: float) -> None:
    if matching * live < _MIN_ACCEPTED:
        raise MouthedError(
            f"the model would accept only {matching * live:.1%} of these people's own logs: the voice matches in "
            f"{matching:.0%}, and the face check passes {live:.0%}. No threshold mends that. "
            "Train on them, with `mouthed auth train`; --from starts from this model."
        )
