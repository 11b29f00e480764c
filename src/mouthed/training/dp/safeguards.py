"""The conditions of DP-SGD's guarantee: each recording is one person's, and nothing goes around the noisy gradient."""

from collections.abc import Sequence

from mouthed.core.errors import MouthedError
from mouthed.core.progress import ProgressCallback
from mouthed.core.provenance import UNKNOWN, DataUse, Provenance
from mouthed.data.manifest import Row
from mouthed.data.provenance import name_fingerprints, namings
from mouthed.privacy.speakers import refuse_shared
from mouthed.sensors.base import Hints
from mouthed.training import distributed
from mouthed.training.examples import Example
from mouthed.training.plan import TrainingPlan


def count_speakers(rows: Sequence[Row]) -> int:
    """Refuse names that could hide one person behind two: the guarantee is for each name."""
    if unnamed := [row.name for row in rows if not row.speaker]:
        raise MouthedError(f"{len(unnamed)} rows, such as {unnamed[0]}, name no speaker. Fill in the speaker column.")
    spellings: dict[str, str] = {}
    for row in rows:
        if (other := spellings.setdefault(row.speaker_key, row.speaker)) != row.speaker:
            raise MouthedError(f"speakers '{other}' and '{row.speaker}' look like one person. Give each one name.")
    by_naming = dict(zip(namings(rows), rows, strict=True))
    if UNKNOWN in by_naming:
        cause = (
            "was anonymised, and no provenance.json beside it says that each person got one name, apart from the rest"
        )
        raise MouthedError(f"{by_naming[UNKNOWN].name}: {cause}. Anonymise the original recordings again.")
    if len(by_naming) > 1:
        one, other, *_ = (row.name for row in by_naming.values())
        cause = f"{one} and {other} were not anonymised together, so one person may have two names"
        raise MouthedError(f"{cause}. Anonymise all the recordings in one run, or none.")
    return len(spellings)


def checked_exposures(inherited: Provenance, examples: Sequence[Example]) -> tuple[str, ...]:
    """Return the ids of the earlier uses without privacy that are known to share no speaker with the examples.

    Raise if one is known to share some. Public recordings are compared by content only, as names such as s1 recur.
    """
    [naming] = set(namings([example.row for example in examples]))
    names = {name: example.row.speaker for example in examples for name in name_fingerprints(example.row)}
    for use in inherited.uses:
        if shared := _shared(use, examples, names):
            cause = f"the model that it starts from has seen {shared} without privacy, which cannot be undone"
            raise MouthedError(f"{cause}. Start from a public model.")
    return tuple(use.id for use in inherited.exposures if use.id and use.naming == naming)


def _shared(use: DataUse, examples: Sequence[Example], names: dict[str, str]) -> str | None:
    recordings = (each.row.name for each in examples if use.kind != "simulated" and each.fingerprint in use.recordings)
    speakers = (f"the speaker '{names[name]}'" for name in use.speakers if use.exposes and name in names)
    return next(recordings, None) or next(speakers, None)


def protected_examples(
    examples: Sequence[Example], plan: TrainingPlan, hints: Hints, progress: ProgressCallback
) -> list[Example]:
    """Return the examples that the public alphabet can spell, having checked that each is one person's."""
    refuse_shared([example.row for example in examples], hints, plan.front_end)
    if len(kinds := sorted({example.kind for example in examples})) > 1:
        cause = f"holds {' and '.join(kinds)}, and a model records what it has seen, which could give a speaker away"
        raise MouthedError(f"{cause}. Train privately on one kind.")
    known = set(plan.alphabet.characters)
    spelled = [example for example in examples if all(map(known.issuperset, plan.alphabet.split(example.row.text)))]
    if len(spelled) < len(examples):
        cause = f"{len(examples) - len(spelled)} transcripts have characters that the public vocabulary lacks"
        if not spelled:
            raise MouthedError(f"{cause}. Give a --grammar that has them.")
        progress.notice(f"{cause}, and are left out. Give a --grammar that has them.")
    return spelled


def refuse_untrusted_network(trusted: bool) -> None:
    if distributed.spans_machines() and not trusted:
        cause = "private training across machines sends gradients over the network without noise or encryption"
        raise MouthedError(f"{cause}. Use one machine, or pass --trusted-network if nobody else can listen.")


def refuse_leaks(plan: TrainingPlan) -> None:
    """Raise if anything in a private run would see recordings other than through the noisy gradient."""
    if (teacher := plan.teacher) and teacher.info.provenance.has_exposed_weights and not teacher.info.ledger:
        cause = "was fitted to recordings without privacy, and a student would carry them on whatever its epsilon"
        raise MouthedError(f"{teacher.name}: {cause}. Take a teacher that is private, or trained on public rows.")
    if plan.own_network is not None and list(plan.own_network.buffers()):
        cause = (
            "the network has buffers, such as BatchNorm's, which could keep statistics of the recordings without noise"
        )
        raise MouthedError(f"{cause}. Use LayerNorm or GroupNorm.")
    if plan.recipe.synthetic.flow:
        cause = "a flow model is fitted to the recordings without noise, which would void the claim"
        raise MouthedError(f"{cause}. Set synthetic.flow to 0.")
    if plan.recipe.synthetic.simulated:
        cause = "simulated people would speak the private transcripts"
        raise MouthedError(
            f"{cause}. Set synthetic.simulated to 0; train on a simulation first, and give it as --from."
        )
