"""A verification model at inference: speaker embeddings and liveness detection. It holds no enrolled users."""

import base64
import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.model import VERIFY, ModelInfo, read_metadata
from mouthed.core.onnx import open_graph
from mouthed.sensors.registry import ModelName, locate
from mouthed.sensors.vibration import gait
from mouthed.sensors.vibration.motion_removal import MotionRemover, motion_remover
from mouthed.sensors.vibration.orientation import Orientation
from mouthed.sensors.vibration.sensor import SENSOR
from mouthed.sensors.vibration.synchrony import synchrony
from mouthed.sensors.vibration.utterance import Utterance
from mouthed.sensors.vibration.voice import CHANNELS
from mouthed.verification.calibration import Calibration
from mouthed.verification.scoring import Embedded, scorer_for

GRAPHS = ("voice", "face")


def _visemes(utterance: Utterance, remove_motion: MotionRemover) -> np.ndarray:
    from mouthed.sensors.vibration.spectrogram import Spectrogram

    return Spectrogram.of(utterance, remove_motion).visemes()


def _detailed(utterance: Utterance, _: MotionRemover) -> np.ndarray:
    """Every slow sensor gets the one band edge that the margin was measured on: its own would pass for a trait."""
    return (utterance.narrowed() if utterance.narrow else utterance).harmonics[None]


VIEWS: dict[str, Callable[[Utterance, MotionRemover], np.ndarray]] = {
    "harmonics": lambda utterance, _: utterance.harmonics[None, :, : CHANNELS["harmonics"]],
    "detailed": _detailed,
    "visemes": _visemes,
}
"""The kinds of input of a voice network, each [K, ...]. The network gives K embeddings."""


@dataclass(frozen=True)
class Cohort:
    """Embeddings of training speakers, against which scores are normalised."""

    size: int
    float16: str  # base64 of [size, D], little-endian

    @classmethod
    def of(cls, embeddings: np.ndarray) -> Self:
        return cls(len(embeddings), base64.b64encode(embeddings.astype("<f2").tobytes()).decode())

    def embeddings(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.float16), "<f2").reshape(self.size, -1).astype(np.float32)


@dataclass(frozen=True)
class VerifierInference:
    view: str  # one of `VIEWS`
    calibration: Calibration
    narrow_margin: float  # added to the threshold for a narrowband log, one with a low sampling rate
    face_threshold: float  # of the liveness detector
    anchors: list[list[float]]
    cohort: Cohort | None = None
    # Of the device on which it was calibrated:
    orientation: Orientation | None = None
    couplings: list[list[float]] = field(default_factory=list)  # of wearers' jaws to the axes


@dataclass(frozen=True, kw_only=True)
class VerifierInfo(ModelInfo):
    task: str = VERIFY
    inference: VerifierInference


class VerificationModel:
    def __init__(self, model: ModelName, threads: int = 1) -> None:
        self.folder = locate(model)
        self.info = info = read_metadata(self.folder, VerifierInfo, VERIFY)
        with about(model), parsing("model"):
            if info.front_end_version != SENSOR.version:
                raise MouthedError(f"needs version {info.front_end_version} of the front end. Train it again.")
            self.graphs = {name: (self.folder / f"{name}.onnx").read_bytes() for name in GRAPHS}
            self._sessions = {name: open_graph(graph, threads) for name, graph in self.graphs.items()}
            self._view, self._remove_motion = VIEWS[info.inference.view], motion_remover(info.front_end)
            self.cohort = info.inference.cohort.embeddings() if info.inference.cohort else None
            self.scorer = scorer_for(info.inference.anchors, self.cohort)
            self.couplings = np.reshape(info.inference.couplings, (-1, 3))
            self.calibration = info.inference.calibration
            self.face_threshold = float(info.inference.face_threshold)
            self._narrow_margin = float(info.inference.narrow_margin)
            if not np.isfinite([self.calibration.threshold(), self.face_threshold, self._narrow_margin]).all():
                raise MouthedError("has a threshold that is not a number. Copy it again.")
            self.digest = _digest(self.graphs, info.front_end, [info.inference.view, info.inference.anchors])

    def align(self, utterance: Utterance) -> Utterance:
        """Undo axes that are inverted against those of the model's own device."""
        orientation = self.info.inference.orientation
        return orientation.align(utterance) if orientation else utterance

    def voice_features(self, utterance: Utterance) -> np.ndarray:
        return self._view(utterance, self._remove_motion)

    def embed(self, utterance: Utterance) -> Embedded:
        return Embedded(self._run("voice", self.voice_features(utterance)), self._narrow_margin * utterance.narrow)

    def face_features(self, utterance: Utterance) -> np.ndarray:
        gesture = utterance.gesture()
        return synchrony(gesture.loudness, self._remove_motion(gesture.movement))[None]

    def face_log_odds(self, utterance: Utterance) -> float:
        return float(self._run("face", self.face_features(utterance))[0])

    def is_live(self, utterance: Utterance) -> bool:
        """Where the network finds no face in a log with body motion, look again after cancelling the gait."""
        if self.face_log_odds(utterance) > self.face_threshold:
            return True
        if not (len(self.couplings) and utterance.is_moving):
            return False
        return gait.face_log_odds(utterance.signal, utterance.bands.movement, self.couplings) > gait.MIN_LOG_ODDS

    def refuse_uncalibrated(self, utterance: Utterance) -> None:
        if self.calibration.simulated and not utterance.simulated:
            raise MouthedError(
                "is a real log, and this model's threshold was set on simulated people. "
                "Train on real ones first, with `mouthed auth train --from`, or set it with `mouthed auth calibrate`."
            )

    def _run(self, graph: str, features: np.ndarray) -> np.ndarray:
        with about(self.folder), parsing("model"):
            result = self._sessions[graph].run(None, {"features": features})[0]
            if not np.isfinite(result).all():
                raise MouthedError(f"its {graph} network gave NaN. Copy the model again, or train it again.")
            return result


def _digest(graphs: dict[str, bytes], *settings: Any) -> str:
    """Hash all that a template depends on. Calibration is left out, so that it keeps users enrolled."""
    return hashlib.sha256(b"".join(graphs.values()) + json.dumps(settings, sort_keys=True).encode()).hexdigest()
