"""The peak memory of `transcribe` on a video that is looped to several lengths. Linux only."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import typer


def _looped(video: Path, out: Path, minutes: float) -> None:
    """Copy the packets over and over, without coding them again."""
    with av.open(video) as source, av.open(out, "w") as target:
        stream = source.streams.video[0]
        copy, length = target.add_stream_from_template(stream), stream.duration or 0
        packets = [(bytes(each), each.pts, each.dts, each.is_keyframe) for each in source.demux(stream) if each.size]
        for turn in range(round(60 * minutes / (length * stream.time_base))):
            for content, pts, dts, is_keyframe in packets:
                packet = av.Packet(content)
                packet.stream, packet.time_base, packet.is_keyframe = copy, stream.time_base, is_keyframe
                packet.pts, packet.dts = pts + turn * length, dts + turn * length
                target.mux(packet)


def main(video: Path, minutes: list[float]) -> None:
    for length in minutes:
        with TemporaryDirectory() as folder:
            _looped(video, long := Path(folder, "long.mp4"), length)
            command = [sys.executable, "-m", "mouthed", "transcribe", "starter:video", long]
            with (text := Path(folder, "text")).open("w") as output:
                _, status, usage = os.wait4(subprocess.Popen(command, stdout=output).pid, 0)
            peak_mb, words = usage.ru_maxrss * 1024 / 1e6, len(text.read_text().split())
            print(
                f"{length:g} minutes: {peak_mb:.0f} MB, {usage.ru_utime:.0f} s of CPU, {words} words, status {status}"
            )


if __name__ == "__main__":
    typer.run(main)
