"""What `check` says about a log."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from mouthed.core.errors import MouthedError
from mouthed.sensors.base import Inspection
from mouthed.sensors.vibration.damage import Damage, mended
from mouthed.sensors.vibration.log import VibrationLog
from mouthed.sensors.vibration.motion_removal import high_pass
from mouthed.sensors.vibration.segments import prominent_visemes
from mouthed.sensors.vibration.utterance import Utterance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def inspect(log: VibrationLog, figure: Figure | None = None) -> Inspection:
    log = mended(log)
    mean_ms2, damage = log.samples.mean(0).round(4).tolist(), Damage.of(log)
    facts: dict[str, Any] = {
        "kind": "vibration",
        "seconds": round(log.seconds, 3),
        "rate_hz": round(log.rate_hz, 2),
        "axes": len(mean_ms2),
        "mean_ms2": [*mean_ms2, None, None][:3],
        "simulated": log.simulated,
    }
    problems, utterance, visemes = [*log.problems, *(damage.causes if damage else ())], None, []
    try:
        utterance = Utterance.of(log)
        visemes = prominent_visemes(utterance, high_pass(utterance.bands.movement))
    except MouthedError as error:
        problems.append(str(error))
    if figure is not None:
        from mouthed.sensors.vibration.plot import draw

        draw(figure, log, utterance, visemes)
    facts |= {
        "voiced_s": utterance and round(utterance.voiced_s, 2),
        "voice_ms2": utterance and float(f"{utterance.voice_ms2:.3g}"),
        "visemes": len(visemes),
        "each": list(map(asdict, visemes)),
    }
    return Inspection(facts, problems, usable=utterance is not None)
