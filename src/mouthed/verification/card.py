"""The card in a verification model's folder."""

from mouthed.verification.calibration import Calibration
from mouthed.verification.model import VerifierInfo

_CARD = """\
# A mouthed speaker-verification model

    mouthed auth enroll THIS_FOLDER LOG... --user NAME
    mouthed auth verify THIS_FOLDER LOG --user NAME

| | |
|---|---|
| Sensor | vibration, front end version {info.front_end_version} |
| Parameters | {parameters:,} |
| Trained on | {recordings} logs of {speakers} {kind}people |
| Training | {steps:,} steps, {minutes} minutes |
| Threshold | {threshold} |
| Face check | passes {face_passes:.1%} of the logs of people whom it was not trained on |

This is a second factor for spoken commands, never the only one. It needs voiced speech. Its face check was trained
against simulated loudspeakers only. Calibrate it on each kind of device.{warning}

## Privacy

**Nothing is guaranteed for the training data.** The weights may reveal the voices that they were fitted on.
`model.json` holds fingerprints of the logs and of the speakers' names, against which a guess can be checked, and
{embeddings}. Share this folder only as widely as you would share the logs.
It holds nothing of the users who enrol.
"""
SIMULATED = "Its threshold was set on simulated people, so it refuses real logs until `auth train` or `auth calibrate`."


def describe(calibration: Calibration) -> str:
    people = f"{calibration.people} {'simulated ' * calibration.simulated}people"
    rates = f"{calibration.true_accepts:.1%} of their own logs match, and the EER is {calibration.eer:.1%}"
    return f"for {100 * calibration.rate:g}% false accepts, set on {people}; {rates}"


def model_card(info: VerifierInfo) -> str:
    calibration = info.inference.calibration
    kind, warning = "simulated " * bool(info.training.simulated), f"\n\n**{SIMULATED}**" * calibration.simulated
    embeddings = "embeddings of those speakers" if info.inference.cohort or info.inference.anchors else "no embeddings"
    facts = {"kind": kind, "threshold": describe(calibration), "warning": warning, "embeddings": embeddings}
    return _CARD.format(info=info, **facts, **vars(info.training))
