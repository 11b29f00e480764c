"""What the page shows of a profile."""

from collections import Counter, defaultdict
from typing import Any

from mouthed.server.service import Service
from mouthed.server.studio.personal_model import Snapshot
from mouthed.text.normalize import phrase_key


def state_of(service: Service, person: str | None, source: str | None) -> dict[str, Any]:
    """Without a known person or source, it is those that were used last."""
    profiles = service.studio.store.read()
    person = person if person in profiles.people else profiles.current
    profile, sources = profiles.of(person), service.sources
    if source not in sources:
        wanted = service.first_sensor or profile.sensor
        source = next((name for name, sensor in sources.items() if sensor == wanted), next(iter(sources)))
    model = service.studio.model(person, sources[source])
    snapshot = model.refresh()
    deletions = service.studio.deletions(person)
    return {
        "profile": person,
        "profiles": list(profiles.people),
        "source": source,
        "sources": list(sources),
        "takes_each": profile.takes_each,
        "phrases": _phrases(profile.phrases, snapshot),
        "deleted": [
            {"id": each.id, "text": each.text, "take": each.take}
            for each in deletions
            if each.take is None or sources[source] in each.takes
        ],
        "folder": str(service.studio.store.folder),
        "model": snapshot.recognizer and str(snapshot.recognizer.folder),
        "untaught": snapshot.recognizer.name if snapshot.recognizer and not snapshot.taught else None,
        "problem": snapshot.problem,
    }


def _phrases(listed: list[str], snapshot: Snapshot) -> list[dict[str, Any]]:
    """The last has empty text, and holds the movements that are not a phrase."""
    takes, alike = defaultdict(list), defaultdict(list)
    for take in snapshot.takes:
        takes[phrase_key(take.text)].append({"name": take.name, "problem": take.problem})
    taught, elsewhere = snapshot.taught, Counter(map(phrase_key, snapshot.elsewhere.values()))
    read, weak = (set(map(phrase_key, each)) for each in ((taught.phrases, taught.need_takes) if taught else ((), ())))
    for one, other in taught.too_alike if taught else ():
        alike[phrase_key(one)].append(other)
        alike[phrase_key(other)].append(one)
    spellings = dict[str, str]()
    for text in (*listed, *(take.text for take in snapshot.takes), *snapshot.elsewhere.values()):
        spellings.setdefault(phrase_key(text), text)
    spellings.pop("", None)
    return [
        {
            "text": text,
            "takes": takes[key],
            "elsewhere": elsewhere[key],
            "read": key in read,
            "needs_takes": key in weak,
            "alike": alike[key],
        }
        for key, text in (*spellings.items(), ("", ""))
    ]
