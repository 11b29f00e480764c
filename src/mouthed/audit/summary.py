"""The answer to "does my model leak?": one verdict for each attack."""

from collections.abc import Iterator, Mapping
from typing import Any

from mouthed.audit.inversion import ReconstructionQuality
from mouthed.audit.verdicts import LEAKS, LEAST_UNITS, NOT_FOUND, TOO_FEW, AttackResult, Verdict, interval
from mouthed.recognition.card import rounded_up

_TRIALS = {"recording": "recordings", "speaker": "speakers", "command": "takes"}
_VIEWS = {"embeddings": "the model's embeddings", "recordings": "the recordings themselves"}
_LITTLE_VARIANCE = 0.1


def verdicts(found: Mapping[str, Any]) -> list[Verdict]:
    """Take the findings of `audit`, before they are made into JSON."""
    return [*_folder(found), *_membership(found), *_identity(found), *_inversion(found), *_canaries(found)]


def _folder(found: Mapping[str, Any]) -> Iterator[Verdict]:
    listed, members = found["listed_members"], found["members"]
    evidence = f"model.json has a fingerprint of the recording or of its speaker for {listed} of {members} members."
    evidence += f" The folder also holds the motion of {count} taught examples." if (count := found["taught"]) else ""
    yield Verdict("Reading the model's folder", LEAKS if listed or count else NOT_FOUND, evidence)


def _membership(found: Mapping[str, Any]) -> Iterator[Verdict]:
    for unit, trials in _TRIALS.items():
        attack = f"Membership, by {unit}"
        if not (tests := found["membership"].get(unit)):
            lack = "Every speaker is among the members" if unit == "speaker" else "No transcript is in both manifests"
            yield Verdict(attack, TOO_FEW, f"{lack}.")
            continue
        best: AttackResult = max(tests.values(), key=lambda each: each.auc.value)
        evidence = best.evidence(f"{trials} of members", "of others")
        if tests["loss"].auc.high < 0.5:  # a model does better on what it was trained on
            yield Verdict(attack, TOO_FEW, "The others fit the model better than the members do: are they swapped?")
        else:
            yield Verdict(attack, best.outcome, evidence)


def _identity(found: Mapping[str, Any]) -> Iterator[Verdict]:
    for view, words in _VIEWS.items():
        attack = f"Re-identification, from {words}"
        if result := found["reidentification"].get(view):
            yield Verdict(attack, result.outcome, result.evidence("pairs of one speaker", "of two"))
        else:
            yield Verdict(attack, TOO_FEW, "It takes several named speakers, with at least two recordings each.")
    for column, views in found["attributes"].items():
        for view, words in _VIEWS.items():
            result = views[view]
            yield Verdict(
                f"Inferring '{column}', from {words}", result.outcome, result.evidence("true values", "false")
            )


def _inversion(found: Mapping[str, Any]) -> Iterator[Verdict]:
    if not (rebuilt := found.get("inversion")):
        return
    best: ReconstructionQuality = max((rebuilt["optimisation"], rebuilt["decoder"]), key=lambda q: q.explained.value)
    share, count = best.explained, best.recordings
    outcome = LEAKS if share.low > 0 else NOT_FOUND if share.high < _LITTLE_VARIANCE else TOO_FEW
    evidence = f"Embeddings explain {interval(share)} of how {count} recordings differ from the average face."
    yield Verdict("Model inversion", outcome if count >= LEAST_UNITS else TOO_FEW, evidence)


def _canaries(found: Mapping[str, Any]) -> Iterator[Verdict]:
    if canaries := found.get("canaries"):
        bound, claimed = canaries["epsilon_lower_bound"], canaries["epsilon"]
        evidence = f"{canaries['right']} of {canaries['guesses']} guesses are right, so epsilon is at least {bound:.2f}"
        evidence += f", where {rounded_up(claimed)} is claimed." if claimed else "."
        yield Verdict("Canaries", LEAKS if bound > (claimed or 0) else NOT_FOUND, evidence)
