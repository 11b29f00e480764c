"""mouthed record, teach, listen and serve"""

from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mouthed
from mouthed.cli import options
from mouthed.cli.output import notice, plain, print_json, progress_bar
from mouthed.cli.sonar import Level
from mouthed.core.progress import ProgressCallback

Source = Annotated[
    str, Option(help="camera[:N], sound[:INPUT,OUTPUT], realsense[:FILE.bag], record3d, or a recording.")
]
Paced = Annotated[bool, Option(help="Play a recording at its own pace, and not as fast as it can be read.")]

_NOTICES = ProgressCallback(notice)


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
    done = mouthed.record(
        source,
        prompts,
        speaker=speaker,
        out=out,
        takes=takes,
        hints=mouthed.Hints(probe=probe),
        level_db=level_db,
        paced=paced,
        progress=_NOTICES,
    )
    print(f"Saved {done.saved} of {done.wanted} takes in {plain(done.manifest)}.")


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
    if taught.need_takes:
        notice(f"These phrases need more takes: {', '.join(taught.need_takes[:10])}.")
    if as_json:
        print_json(taught.to_json())
    else:
        counts = f"{len(taught.phrases)} phrases from {taught.examples} examples"
        counts += f", {taught.negatives} of them not a phrase" if taught.negatives else ""
        print(f"Wrote {plain(out)}: {counts}. Left out one at a time, {taught.right:.0%} are read right.")


def listen(
    model: options.Model,
    source: Source,
    partials: Annotated[bool, Option("--partials", help="Also print words while they are being said.")] = False,
    speak: Annotated[bool, Option("--speak", help="Say each phrase aloud, with a voice on this machine.")] = False,
    type_text: Annotated[bool, Option("--type", help="Type each phrase into the focused window.")] = False,
    actions: Annotated[Path | None, Option(metavar="FILE.toml", help="Commands to run, by their phrases.")] = None,
    threshold: options.Threshold = None,
    wake: options.Wake = None,
    grammar: options.Grammar = None,
    commands: options.Commands = None,
    probe: options.Probe = None,
    played: options.Played = None,
    level_db: Level = -20,
    paced: Paced = True,
    as_json: options.Json = False,
) -> None:
    """Print each utterance as it ends, a line each. It can also speak it, type it, or run a command for it."""
    listening = mouthed.listen(
        options.load_recognizer(model, False, False, threshold=threshold, grammar=grammar, commands=commands),
        source,
        partials=partials,
        wake=wake,
        speak=speak,
        type_text=type_text,
        actions=actions,
        hints=mouthed.Hints(probe=probe, played=played),
        level_db=level_db,
        paced=paced,
        progress=_NOTICES,
    )
    with closing(iter(listening)) as transcripts, suppress(KeyboardInterrupt):
        for said in transcripts:
            if as_json:
                print_json(said.to_json() | {"final": said.final})
            elif said.text:
                beam = f"beam {said.beam}\t" if listening.beams > 1 else ""
                print(f"{beam}{said.text}{'' if said.final else ' ...'}", flush=True)


def serve(
    model: Annotated[str | None, Argument(help="Default: the models taught in the studio, or the starters.")] = None,
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = 2700,
    host: Annotated[str, Option(help="On any but loopback, everything needs the token.")] = "127.0.0.1",
    out: Annotated[Path, Option(metavar="FOLDER", help="For the studio's profiles.")] = Path("mouthed-studio"),
    profile: Annotated[
        str | None, Option(metavar="NAME", help="Whose models to serve. Default: the last used.")
    ] = None,
    source: Annotated[str | None, Option(help="Also offer the page this source, as `listen` takes it.")] = None,
    threshold: options.Threshold = None,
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
    from mouthed.server.app import Address
    from mouthed.server.service import Limits

    mouthed.serve(
        model,
        out=out,
        profile=profile,
        source=source,
        threshold=threshold,
        probe=probe,
        address=Address(host, port, cert, key, tls, tuple(allow_host or ())),
        limits=Limits(connections, workers or min(cores(), 4), idle_s),
        announce=lambda url: print(f"Open {url}", flush=True),
    )
