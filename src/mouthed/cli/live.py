"""mouthed record, teach, listen and serve"""

from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import notice, plain, print_json, progress_bar
from mouthed.cli.sonar import Level
from mouthed.core.errors import MouthedError

if TYPE_CHECKING:
    from mouthed.sensors.base import Signal

Source = Annotated[
    str, Option(help="camera[:N], sound[:INPUT,OUTPUT], realsense[:FILE.bag], record3d, or a recording.")
]
Paced = Annotated[bool, Option(help="Play a recording at its own pace, and not as fast as it can be read.")]

_PATIENCE_CHUNKS = 40


def record(
    source: Source,
    prompts: Annotated[Path, Option(help="What to say: a phrase on each line.")],
    speaker: Annotated[str, Option(metavar="ID", help="Who is speaking.")],
    out: Annotated[Path, Option(metavar="FOLDER", help="Takes are added to its manifest.csv.")],
    takes: Annotated[int, Option(min=1, max=1000, help="Of each phrase. Those that the folder has count.")] = 5,
    probe: options.Probe = None,
    level_db: Level = -20,
    paced: Paced = True,
) -> None:
    """Prompt phrases and keep a take of each, without pictures or audible sound. Ctrl-C stops, and loses nothing."""
    from collections import Counter

    from mouthed.data.live import LiveSource
    from mouthed.data.takes import TakeFolder, takes_of
    from mouthed.sensors.base import Hints, LiveOptions
    from mouthed.text.language import read_prompts

    folder, phrases = TakeFolder(out), list(dict.fromkeys(read_prompts(prompts)))
    have = Counter(row.text for row in folder.rows() if row.speaker == speaker.strip())
    wanted = [phrase for turn in range(takes) for phrase in phrases if have[phrase] <= turn]
    earlier = out / "probe.json"
    hints = Hints(probe=probe or (earlier if earlier.exists() else None))
    chosen = LiveSource(source, LiveOptions(hints, level_db=level_db, paced=paced))
    saved = 0
    with closing(chosen.chunks()) as chunks, suppress(KeyboardInterrupt):
        heard = takes_of(chunks, chosen.sensor, _watcher())
        for number, phrase in enumerate(wanted, 1):
            notice(f"[{number}/{len(wanted)}] Mouth, then keep still: {phrase}")
            if (take := next(heard, None)) is None:
                break
            folder.add(chosen.sensor, take, phrase, speaker.strip())
            saved += 1
    if wanted and not saved:
        raise MouthedError(f"{source}: no utterance was found in it, so nothing was saved. Try `mouthed listen`.")
    print(f"Saved {saved} of {len(wanted)} takes in {plain(folder.manifest)}.")


def teach(
    model: options.Model,
    out: Annotated[Path, Option(metavar="MODEL", help="The folder to write.")],
    manifest: Annotated[Path | None, Argument(help="About five examples of each phrase to add.")] = None,
    remove: Annotated[list[str] | None, Option(metavar="PHRASE", help="Forget a phrase that was taught.")] = None,
    intrinsics: options.Intrinsics = None,
    depth_scale: options.DepthScale = None,
    fps: options.Fps = None,
    probe: options.Probe = None,
    overwrite: options.Overwrite = False,
    as_json: options.Json = False,
) -> None:
    """Make a personal model of your own phrases, in seconds. Teaching a taught model adds to it."""
    hints = options.parse_hints(intrinsics, depth_scale, fps, probe=probe)
    with progress_bar() as progress:
        taught = mouthed.teach(
            model, manifest, out=out, remove=remove or (), hints=hints, overwrite=overwrite, progress=progress
        )
    for one, other in taught.too_alike[:10]:
        notice(f"'{one}' and '{other}' look too alike. Change one, or mouth them more distinctly.")
    if as_json:
        print_json(taught.to_json())
    else:
        counts = f"{len(taught.phrases)} phrases from {taught.examples} examples"
        print(f"Wrote {plain(out)}: {counts}. Left out one at a time, {taught.right:.0%} are read right.")


def listen(
    model: options.Model,
    source: Source,
    partials: Annotated[bool, Option("--partials", help="Also print words while they are being said.")] = False,
    grammar: options.Grammar = None,
    commands: options.Commands = None,
    probe: options.Probe = None,
    played: options.Played = None,
    level_db: Level = -20,
    paced: Paced = True,
    as_json: options.Json = False,
) -> None:
    """Print each utterance as it ends, a line each."""
    from mouthed.data.live import LiveSource
    from mouthed.sensors.base import Hints, LiveOptions
    from mouthed.text.transcript import Transcript

    recognizer = options.load_recognizer(model, False, False, grammar=grammar, commands=commands)
    hints = recognizer.expecting(Hints(probe=probe, played=played))
    chosen = LiveSource(source, LiveOptions(hints, recognizer.info.front_end, level_db, paced))
    if chosen.sensor.name != recognizer.sensor.name:
        raise MouthedError(
            f"{source} gives {chosen.sensor.name}, and the model reads {recognizer.sensor.name}. Change one."
        )
    stream, watch, beams, usable = recognizer.stream(partials=partials), _watcher(), 1, False

    def show(results: list[Transcript]) -> None:
        for said in results:
            if as_json:
                print_json(said.to_json() | {"final": said.final})
            elif said.text:
                print(
                    *[f"beam {said.beam}"] * (beams > 1),
                    said.text if said.final else f"{said.text} ...",
                    sep="\t",
                    flush=True,
                )

    with closing(chosen.chunks()) as chunks, suppress(KeyboardInterrupt):
        for chunk in chunks:
            beams = len(recognizer.sensor.beams(chunk, recognizer.info.front_end))
            show(stream.push(chunk))
            watch(stream.signal)
            usable |= stream.signal.problem is None
    show(stream.flush())
    if not usable:
        raise MouthedError(f"{source}: {stream.signal.problem}")


def serve(
    model: Annotated[str, Argument(help="The other sensors are served by their starters.")] = "starter:sonar",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = 2700,
    host: Annotated[str, Option(help="On any but loopback, everything needs the token.")] = "127.0.0.1",
    out: Annotated[Path, Option(metavar="FOLDER", help="For the studio's takes and model.")] = Path("mouthed-studio"),
    probe: options.Probe = None,
    cert: Annotated[Path | None, Option(metavar="FILE.pem", help="A TLS certificate.")] = None,
    key: Annotated[Path | None, Option(metavar="FILE.pem", help="Its private key.")] = None,
    tls: Annotated[bool, Option(help="Insist on TLS beyond loopback.")] = True,
    allow_host: Annotated[list[str] | None, Option(metavar="NAME", help="A name that clients may call it by.")] = None,
    connections: Annotated[int, Option(min=1, max=10_000, help="The most streams and uploads at once.")] = 256,
    workers: Annotated[
        int | None, Option(min=1, max=64, help="Processes that read Vosk streams. Default: one for each core, up to 4.")
    ] = None,
    idle_s: Annotated[float, Option(min=0.1, help="Drop a client that sends nothing for this long.")] = 30,
) -> None:
    """Serve the studio, a Vosk WebSocket and file uploads."""
    from mouthed.core.parallel import cores
    from mouthed.server.app import Address, launch
    from mouthed.server.service import Limits, Service

    address = Address(host, port, cert, key, tls, tuple(allow_host or ()))
    service = Service(model, out, probe, Limits(connections, workers or min(cores(), 4), idle_s))
    launch(service, address, lambda url: print(f"Open {url}", flush=True))


def _watcher() -> Callable[[Signal], None]:
    """Return a function that says when a problem has lasted a while, and when it has ended."""
    lasted, told = 0, False

    def watch(signal: Signal) -> None:
        nonlocal lasted, told
        lasted = lasted + 1 if signal.problem else 0
        if told != (told := lasted >= _PATIENCE_CHUNKS):
            notice(signal.problem or "the signal is good.")

    return watch
