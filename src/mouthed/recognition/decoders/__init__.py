"""From features to a transcript, in three ways behind one protocol: CTC, few-shot, and a command head."""

from pathlib import Path

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.recognition.decoders.base import Decoder
from mouthed.recognition.decoders.ctc import CtcDecoder, DecodingOptions
from mouthed.recognition.metadata import RecognizerInfo
from mouthed.recognition.network import Network
from mouthed.sensors.base import LipSensor


def load_decoder(
    folder: Path, info: RecognizerInfo, sensor: LipSensor, network: Network, options: DecodingOptions
) -> Decoder:
    """Only the decoder that is used is imported: the command head's SciPy would add to every start-up."""
    head, taught, rate_hz = info.inference.head, info.inference.taught, sensor.rate_hz(info.front_end)
    with about(folder), parsing("model"):
        listed = options.language if taught and options.language and options.language.kind == "commands" else None
        if (head or taught) and options != DecodingOptions(listed):
            how = "through its command head" if head else "with the phrases that it was taught"
            raise MouthedError(f"answers only {how}. Leave out the options for decoding.")
        if taught:
            from mouthed.recognition.decoders.few_shot import FewShotDecoder

            return FewShotDecoder.load(folder, taught.phrases, sensor, network, rate_hz, listed)
        if head:
            from mouthed.recognition.decoders.command_head import CommandHead

            return CommandHead(network, head, rate_hz)
    return CtcDecoder(network, info.inference, options)
