"""The conditions of DP-SGD's guarantee: one name for each speaker, and no way around the noisy gradient.

They also cover the model that a run starts from and its teacher, whose spent budgets carry over to the new model.
"""

from collections.abc import Sequence

from mouthed.core.errors import MouthedError
from mouthed.core.ledger import Ledger, Spend
from mouthed.core.progress import ProgressCallback
from mouthed.data.manifest import Row
from mouthed.privacy.accounting import epsilon_of
from mouthed.recognition.metadata import RecognizerInfo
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
    return len(spellings)


def protected_examples(examples: Sequence[Example], plan: TrainingPlan, progress: ProgressCallback) -> list[Example]:
    """Return the examples that the public alphabet can spell, having checked that each is protected."""
    recorded, owners = (info for info in plan.parents if not info.training.simulated), dict[str, str]()
    exposed = {mark for info in recorded for mark in info.seen.recordings}
    for example in examples:
        if example.fingerprint in exposed:
            source = "--from or --teacher" if plan.teacher else plan.start_from
            cause = f"{source} was trained on {example.row.name} without privacy, which cannot be undone"
            raise MouthedError(f"{cause}. Start from a public model.")
        if (other := owners.setdefault(example.fingerprint, example.row.speaker)) != example.row.speaker:
            raise MouthedError(f"{example.row.name} is listed under '{other}' and '{example.row.speaker}'. Keep one.")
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


def is_public(info: RecognizerInfo) -> bool:
    """Say whether the weights have only ever been fitted to simulated people, or to rows marked as public."""
    return bool(info.training.public or info.training.simulated)


def all_public(rows: Sequence[Row]) -> bool:
    return all(row.columns.get("source", "").lower() in ("simulated", "public") for row in rows)


def earlier_spends(plan: TrainingPlan) -> tuple[Spend, ...]:
    """Two models may have been trained on the same people, so their budgets add up."""
    return tuple(spend for info in plan.parents if info.ledger for spend in info.ledger.spends)


def refuse_leaks(plan: TrainingPlan) -> None:
    """Raise if anything in a private run would see recordings other than through the noisy gradient."""
    if (teacher := plan.teacher) and not (teacher.info.ledger or is_public(teacher.info)):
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


def inherited_ledger(plan: TrainingPlan, rows: Sequence[Row]) -> Ledger | None:
    """A student that meets nothing private but its teacher is a function of that teacher, and is as private."""
    ledger = plan.teacher and plan.teacher.info.ledger
    if not (ledger and all_public(rows) and all(info.ledger or is_public(info) for info in plan.parents)):
        return None
    spends, delta = earlier_spends(plan), min(info.ledger.delta for info in plan.parents if info.ledger)
    return ledger if spends == ledger.spends else Ledger(epsilon_of(spends, delta), delta, ledger.speakers, spends)
