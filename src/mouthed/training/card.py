"""The model card. It holds counts and settings, and none of the user's own text."""

from mouthed.core.model import ModelInfo


def model_card(info: ModelInfo) -> str:
    run = info.training
    people = "simulated" if run["simulated"] else "recorded"
    valid = "nothing was held out" if run["valid_wer"] is None else f"{run['valid_wer']:.1%}"
    rows = {
        "Sensor": f"{info.sensor}, front end version {info.front_end_version}",
        "Parameters": f"{run['parameters']:,}",
        "Trained on": f"{run['recordings']} recordings of {run['speakers'] or 'unnamed'} {people} speakers",
        "Started from": "an earlier model" if run["fine_tuned"] else "random weights",
        "Training": f"{run['steps']:,} steps, {run['minutes']} minutes, {run['device']}",
        "Validation WER": valid,
        "Units": f"{len(info.inference['characters'])} characters, {len(info.inference['words'])} whole words",
        "Decodes under": f"its own {info.inference['language']['kind']}",
    }
    table = "\n".join(f"| {name} | {value} |" for name, value in rows.items())
    return f"""# A mouthed lip-reading model

    mouthed transcribe THIS_FOLDER RECORDING

| | |
|---|---|
{table}

Expect more errors on people, cameras and words that it was not trained on.
{"It has only seen simulated faces: train it on recordings before you use it on real ones." * run["simulated"]}

## Privacy

**Nothing is guaranteed.** This model was trained without differential privacy, and so may reveal the recordings behind
it and behind any model that it started from. `model.json` holds words and phrases of the transcripts, and fingerprints
of the recordings and of the speakers' names, against which a guess can be checked. Share this folder only as widely as
you would share those recordings.
"""
