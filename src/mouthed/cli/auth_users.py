"""mouthed auth enroll, verify, listen, list and revoke"""

import math
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, FileText, Option

from mouthed.api import verification as api
from mouthed.cli import auth_options as shared
from mouthed.cli import options
from mouthed.cli.output import complain, notice, plain, print_json, print_table
from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.verification.decision import Decision

REJECTED, BAD_INPUT, LOCKED_OUT = 1, 2, 3
_EXIT_CODES = {"match": 0, "bad_input": BAD_INPUT, "error": BAD_INPUT, "locked_out": LOCKED_OUT}
_VERDICTS = {"undecided": "Undecided", "too_much_motion": "Undecided"}
User = Annotated[str, Option(metavar="ID", help="The user's name.")]
Claim = Annotated[str | None, Option(metavar="ID", help="Who it should be. Default: any enrolled user.")]
Score = Annotated[bool, Option("--score", help="Also give the score. Do not show it to the speaker.")]


def enroll(
    model: shared.Model,
    logs: Annotated[list[Path], Argument(help="A few sentences, any words. Ten are best, from two fittings.")],
    user: User,
    store: shared.Folder = None,
    replace: Annotated[bool, Option("--replace", help="Replace the user's template. A lockout stays.")] = False,
    passphrase_file: shared.Passphrase = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
) -> None:
    """Add a user. The network is not trained again."""
    done = api.enroll(
        model, logs, user=user, store=store, secret=shared.passphrase_in(passphrase_file), replace=replace,
        hints=shared.log_hints(units, fps), progress=ProgressCallback(notice),
    )  # fmt: skip
    print(f"Enrolled {plain(user)} from {done.logs} logs, in {plain(done.store)}.")


def verify(
    model: shared.Model,
    log: Annotated[Path, Argument(help="One spoken command.")],
    user: Claim = None,
    store: shared.Folder = None,
    score: Score = False,
    passphrase_file: shared.Passphrase = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
    as_json: options.Json = False,
) -> None:
    """Decide who spoke. Exits 0 if accepted, 1 if rejected, 2 on bad input or an error, and 3 if locked out."""
    try:
        secret, hints = shared.passphrase_in(passphrase_file), shared.log_hints(units, fps)
        decision = api.verify(model, log, user=user, store=store, secret=secret, score=score, hints=hints)
    except MouthedError as error:
        decision = Decision(False, user, "bad_input", str(error))
    raise Exit(_print_decision(decision, score, as_json))


def listen(
    model: shared.Model,
    source: Annotated[
        FileText,
        Argument(encoding="utf-8-sig", errors="replace", help="A log, a pipe, or - for standard input."),
    ],
    user: Claim = None,
    store: shared.Folder = None,
    score: Score = False,
    passphrase_file: shared.Passphrase = None,
    fps: shared.Fps = None,
    as_json: options.Json = False,
) -> None:
    """Decide on each command in a stream of a log's lines, as soon as it ends. Each is an attempt."""
    code = None
    try:
        secret, hints = shared.passphrase_in(passphrase_file), shared.log_hints(None, fps)
        for one in api.verify_lines(model, source, user=user, store=store, secret=secret, score=score, hints=hints):
            code = _print_decision(one, score, as_json)
        if code is None:
            raise MouthedError(f"{source.name}: ended without a spoken command. Speak aloud with the headset on.")
    except MouthedError as error:
        code = _print_decision(Decision(False, user, "bad_input", str(error)), score, as_json)
    raise Exit(code)


def _print_decision(decision: Decision, score: bool, as_json: bool) -> int:
    """Return its exit code."""
    code = _EXIT_CODES.get(decision.reason, REJECTED)
    if code == BAD_INPUT:
        complain(decision.message)
    if as_json:
        print_json({name: value for name, value in asdict(decision).items() if score or name != "score"})
    elif code != BAD_INPUT:
        verdict = f"Accepted {plain(decision.user)}" if decision else _VERDICTS.get(decision.reason, "Rejected")
        shown = "" if decision.score is None else f" Score {decision.score:.3f}."
        print(f"{verdict}: {decision.message}{shown}", flush=True)
    return code


def list_users(
    store: shared.Folder = None, passphrase_file: shared.Passphrase = None, as_json: options.Json = False
) -> None:
    """Show who is enrolled, and who is locked out."""
    users = api.list_users(store=store, secret=shared.passphrase_in(passphrase_file))
    if as_json:
        print_json({"users": [asdict(user) for user in users]})
        return
    lines: list[tuple[object, ...]] = [("user", "logs", "enrolled", "failures", "locked out")]
    for user in users:
        locked = f"for {math.ceil(user.locked_for_s)} s" if user.locked_for_s else "no"
        lines.append((user.name, user.logs, datetime.fromtimestamp(user.enrolled_at).date(), user.failures, locked))
    print_table(lines)


def revoke(user: User, store: shared.Folder = None, passphrase_file: shared.Passphrase = None) -> None:
    """Delete a user's template."""
    api.revoke(user, store=store, secret=shared.passphrase_in(passphrase_file))
    print(f"Revoked {plain(user)}.")
