"""mouthed auth"""

from typer import Typer

from mouthed.cli.auth_models import calibrate, evaluate, train, vectors
from mouthed.cli.auth_users import enroll, list_users, listen, revoke, verify

auth = Typer(
    help="Verify who is speaking aloud, from a headset's accelerometer. A second factor.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for command in (train, calibrate, evaluate, enroll, verify, listen, revoke, vectors):
    auth.command()(command)
auth.command("list")(list_users)
