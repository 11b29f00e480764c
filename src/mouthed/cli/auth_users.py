"""mouthed auth enroll, verify, list and revoke"""

import math
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from mouthed.cli import auth_options as shared
from mouthed.cli import options
from mouthed.cli.output import complain, notice, plain, print_json, print_table
from mouthed.core.errors import MouthedError

REJECTED, BAD_INPUT, LOCKED_OUT = 1, 2, 3
_EXIT_CODES = {"match": 0, "bad_input": BAD_INPUT, "error": BAD_INPUT, "locked_out": LOCKED_OUT}
_ADVISED_LOGS = 4
User = Annotated[str, Option(metavar="ID", help="The user's name.")]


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
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.verifier import Verifier

    verifier = Verifier(VerificationModel(model), shared.open_store(store, passphrase_file))
    moved = verifier.enroll(user, logs, replace=replace, hints=shared.log_hints(units, fps))
    if len(logs) < _ADVISED_LOGS:
        notice(f"With under {_ADVISED_LOGS} sentences, this user will be rejected more often.")
    if 2 * moved < len(logs):
        notice(f"The face was felt to move in only {moved} of {len(logs)} logs. `verify` rejects logs where it is not.")
    print(f"Enrolled {plain(user)} from {len(logs)} logs, in {plain(verifier.store.folder)}.")


def verify(
    model: shared.Model,
    log: Annotated[Path, Argument(help="One spoken command.")],
    user: Annotated[str | None, Option(metavar="ID", help="Who it should be. Default: any enrolled user.")] = None,
    store: shared.Folder = None,
    score: Annotated[bool, Option("--score", help="Also give the score. Do not show it to the speaker.")] = False,
    passphrase_file: shared.Passphrase = None,
    units: shared.Units = None,
    fps: shared.Fps = None,
    as_json: options.Json = False,
) -> None:
    """Decide who spoke. Exits 0 if accepted, 1 if rejected, 2 on bad input or an error, and 3 if locked out."""
    from mouthed.verification.model import VerificationModel
    from mouthed.verification.verifier import Decision, Verifier

    try:
        verifier = Verifier(VerificationModel(model), shared.open_store(store, passphrase_file))
        decision = verifier.verify(log, user, score=score, hints=shared.log_hints(units, fps))
    except (MouthedError, OSError) as error:
        decision = Decision(False, user, "bad_input", str(error))
    code = _EXIT_CODES.get(decision.reason, REJECTED)
    if code == BAD_INPUT:
        complain(decision.message)
    if as_json:
        print_json({name: value for name, value in asdict(decision).items() if score or name != "score"})
    elif code != BAD_INPUT:
        verdict = f"Accepted {plain(decision.user)}" if decision else "Rejected"
        print(f"{verdict}: {decision.message}" + ("" if decision.score is None else f" Score {decision.score:.3f}."))
    raise Exit(code)


def list_users(
    store: shared.Folder = None, passphrase_file: shared.Passphrase = None, as_json: options.Json = False
) -> None:
    """Show who is enrolled, and who is locked out."""
    users = shared.open_store(store, passphrase_file).users()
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
    shared.open_store(store, passphrase_file).revoke(user)
    print(f"Revoked {plain(user)}.")
