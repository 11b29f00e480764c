"""Private silent speech. The names here load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mouthed.core.errors import MouthedError, NoSignalError
    from mouthed.core.sensor import Hints
    from mouthed.depth.anonymizer import Anonymizer
    from mouthed.depth.clips import DepthClip, PointClip
    from mouthed.identity.verifier import Decision, Verifier
    from mouthed.runtime.recognizer import Recognizer
    from mouthed.sonar.clips import SonarClip
    from mouthed.text.language import Language
    from mouthed.text.transcript import Transcript, Word
    from mouthed.vibration.log import VibrationLog

__all__ = [
    "Anonymizer", "Decision", "DepthClip", "Hints", "Language", "MouthedError", "NoSignalError", "PointClip",
    "Recognizer", "SonarClip", "Transcript", "Verifier", "VibrationLog", "Word",
]  # fmt: skip

_HOMES = {
    "Anonymizer": "depth.anonymizer",
    "DepthClip": "depth.clips",
    "Hints": "core.sensor",
    "Language": "text.language",
    "SonarClip": "sonar.clips",
    "MouthedError": "core.errors",
    "NoSignalError": "core.errors",
    "PointClip": "depth.clips",
    "Recognizer": "runtime.recognizer",
    "Transcript": "text.transcript",
    "Word": "text.transcript",
    "Verifier": "identity.verifier",
    "Decision": "identity.verifier",
    "VibrationLog": "vibration.log",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mouthed' has no attribute '{name}'")
    return getattr(import_module(f"mouthed.{_HOMES[name]}"), name)
