"""Private silent speech. The names here load on first use, so that importing the package costs nothing."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.5.0"

if TYPE_CHECKING:
    from mouthed.api.data import check, prepare_grid, read, simulate
    from mouthed.api.evaluation import compare, crossval, evaluate
    from mouthed.api.live import Listening, Recorded, listen, record
    from mouthed.api.privacy import (
        anonymize,
        clip_norms,
        erase,
        fit_head,
        noise_guarantee,
        privacy_audit,
        privacy_budget,
    )
    from mouthed.api.recognition import Model, TaughtModel, teach
    from mouthed.api.sonar import (
        Displacement,
        EmissionFiles,
        compare_probes,
        emit,
        make_probe,
        measure_displacement,
        write_probe,
    )
    from mouthed.api.training import train
    from mouthed.api.verification import (
        VerifierModel,
        calibrate_verifier,
        enroll,
        evaluate_verifier,
        list_users,
        revoke,
        train_verifier,
        verify,
        verify_lines,
        write_test_vectors,
    )
    from mouthed.core.errors import MouthedError, NoSignalError
    from mouthed.core.progress import ProgressCallback
    from mouthed.data.dataset import Dataset, read_manifest
    from mouthed.metrics.evaluation import Evaluation
    from mouthed.recognition.recognizer import Recognizer
    from mouthed.sensors.base import Features, Hints, LipSensor
    from mouthed.sensors.depth.anonymizer import Anonymizer
    from mouthed.sensors.depth.clips import DepthClip, PointClip
    from mouthed.sensors.features.sensor import FeatureClip
    from mouthed.sensors.registry import register_sensor
    from mouthed.sensors.sonar.clips import SonarClip
    from mouthed.sensors.vibration.log import VibrationLog
    from mouthed.sensors.video.clips import LandmarkClip, VideoClip
    from mouthed.server.app import serve
    from mouthed.text.language import Language
    from mouthed.text.transcript import Alternative, Transcript, Word
    from mouthed.verification.decision import Decision
    from mouthed.verification.evaluation import VerifierEvaluation
    from mouthed.verification.verifier import Verifier

_MODULES = {
    "api.data": "check prepare_grid read simulate",
    "api.evaluation": "compare crossval evaluate",
    "api.live": "Listening Recorded listen record",
    "api.privacy": "anonymize clip_norms erase fit_head noise_guarantee privacy_audit privacy_budget",
    "api.recognition": "Model TaughtModel teach",
    "api.sonar": "Displacement EmissionFiles compare_probes emit make_probe measure_displacement "
        "write_probe",
    "api.training": "train",
    "api.verification": "VerifierModel calibrate_verifier enroll evaluate_verifier list_users revoke "
        "train_verifier verify verify_lines write_test_vectors",
    "core.errors": "MouthedError NoSignalError",
    "core.progress": "ProgressCallback",
    "data.dataset": "Dataset read_manifest",
    "metrics.evaluation": "Evaluation",
    "recognition.recognizer": "Recognizer",
    "sensors.base": "Features Hints LipSensor",
    "sensors.depth.anonymizer": "Anonymizer",
    "sensors.depth.clips": "DepthClip PointClip",
    "sensors.features.sensor": "FeatureClip",
    "sensors.registry": "register_sensor",
    "sensors.sonar.clips": "SonarClip",
    "sensors.vibration.log": "VibrationLog",
    "sensors.video.clips": "LandmarkClip VideoClip",
    "server.app": "serve",
    "text.language": "Language",
    "text.transcript": "Alternative Transcript Word",
    "verification.decision": "Decision",
    "verification.evaluation": "VerifierEvaluation",
    "verification.verifier": "Verifier",
}  # fmt: skip
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = [
    "Alternative", "Anonymizer", "Dataset", "Decision", "DepthClip", "Displacement", "EmissionFiles", "Evaluation",
    "FeatureClip", "Features", "Hints", "LandmarkClip", "Language", "LipSensor", "Listening", "Model", "MouthedError",
    "NoSignalError", "PointClip", "ProgressCallback", "Recognizer", "Recorded", "SonarClip", "TaughtModel",
    "Transcript", "Verifier", "VerifierEvaluation", "VerifierModel", "VibrationLog", "VideoClip", "Word", "anonymize",
    "calibrate_verifier", "check", "clip_norms", "compare", "compare_probes", "crossval", "emit", "enroll", "erase",
    "evaluate", "evaluate_verifier", "fit_head", "list_users", "listen", "make_probe", "measure_displacement",
    "noise_guarantee", "prepare_grid", "privacy_audit", "privacy_budget", "read", "read_manifest", "record",
    "register_sensor", "revoke", "serve", "simulate", "teach", "train", "train_verifier", "verify", "verify_lines",
    "write_probe", "write_test_vectors",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mouthed' has no attribute '{name}'")
    return getattr(import_module(f"mouthed.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
