"""Reading the model.json of earlier formats."""

from dataclasses import asdict
from typing import Any

from mouthed.core.ledger import Spend
from mouthed.core.provenance import UNKNOWN, Action, DataKind, DataUse, Provenance


def from_format_1(content: dict[str, Any], mark: str) -> dict[str, Any]:
    """Format 1 had no provenance record. The model keeps its own claim, and what cannot be known is marked so.

    `mark` tells this model from others.
    """
    ledger, uses = content["ledger"], _unprotected_uses(content)
    if not ledger:
        return content | {"provenance": asdict(Provenance(uses))}
    run = content["training"]
    from_scratch, from_starter = not run.get("started_from"), str(run.get("started_from")).startswith("starter:")
    before: list[DataUse] = []
    if run.get("distilled") or not (from_scratch or from_starter):
        before = [DataUse(action="train", naming=UNKNOWN, id=mark)]
    elif from_starter:
        before = [DataUse(action="train", kind="public")]
    runs = (
        DataUse(action="train", spends=(Spend(**spend),), checked=(mark,), counts_speakers=True)
        for spend in ledger["spends"]
    )
    distilled = [_use("distill", "public", **content["seen"])] if run.get("recordings") else []
    return content | {
        "provenance": asdict(Provenance((*before, *runs, *distilled), ledger["epsilon"], ledger["delta"]))
    }


def _unprotected_uses(content: dict[str, Any]) -> tuple[DataUse, ...]:
    """`seen` left out validation rows, unnamed speakers and all before a private run, so it lists only some people."""
    run, inference, seen = content["training"], content["inference"], content.get("seen") or {}
    kind: DataKind = "simulated" if run.get("simulated") else "public" if run.get("public") else "personal"
    if run.get("public") is False or run.get("has_private_runs"):  # "simulated" overlooked real validation rows
        kind = "personal"
    speakers, recordings = seen.get("speakers", []), seen.get("recordings", [])
    if taught := inference.get("taught"):
        trained = sorted(set(recordings) - set(taught["recordings"]))
        trainers = speakers if kind == "personal" else []
        return _use("train", kind, trainers, trained), _use("teach", "personal", speakers, taught["recordings"])
    if inference.get("head"):
        return _use("train", kind, speakers, recordings), _use("head", "personal", [], [])
    return (_use("train", kind, speakers, recordings),)


def _use(action: Action, kind: DataKind, speakers: list[str], recordings: list[str]) -> DataUse:
    listed = dict.fromkeys(recordings, "")
    return DataUse(action=action, kind=kind, naming=UNKNOWN, speakers=tuple(speakers), recordings=listed)
