"""Private silent speech. The names here load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mouthed.core.errors import MouthedError, NoSignalError
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.sensors.base import Hints
    from mouthed.sensors.depth.anonymizer import Anonymizer
    from mouthed.sensors.depth.clips import DepthClip, PointClip
    from mouthed.sensors.sonar.clips import SonarClip
    from mouthed.sensors.vibration.log import VibrationLog
    from mouthed.text.language import Language
    from mouthed.text.transcript import Transcript, Word
    from mouthed.verification.verifier import Decision, Verifier

__all__ = [
    "Anonymizer", "Decision", "DepthClip", "Hints", "Language", "MouthedError", "NoSignalError", "PointClip",
    "Recognizer", "SonarClip", "Transcript", "Verifier", "VibrationLog", "Word",
]  # fmt: skip

_HOMES = {
    "Anonymizer": "sensors.depth.anonymizer",
    "DepthClip": "sensors.depth.clips",
    "Hints": "sensors.base",
    "Language": "text.language",
    "SonarClip": "sensors.sonar.clips",
    "MouthedError": "core.errors",
    "NoSignalError": "core.errors",
    "PointClip": "sensors.depth.clips",
    "Recognizer": "recognition.recognizer",
    "Transcript": "text.transcript",
    "Word": "text.transcript",
    "Verifier": "verification.verifier",
    "Decision": "verification.verifier",
    "VibrationLog": "sensors.vibration.log",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mouthed' has no attribute '{name}'")
    return getattr(import_module(f"mouthed.{_HOMES[name]}"), name)
