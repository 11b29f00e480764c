"""Average a starter with its continuation: python tools/average_models.py EARLIER LATER VALID.csv --out FOLDER

Weights between the two keep some of what each is good at, such as refusing real and simulated movement (WiSE-FT).
"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import safetensors.torch
import torch
import typer

import mouthed
from mouthed.core.model import WEIGHTS, write_model
from mouthed.recognition.card import model_card, write_beside
from mouthed.recognition.metadata import GRAPH
from mouthed.training.export import export_recognizer
from mouthed.training.plan import TrainingPlan


def main(earlier: str, later: str, valid: Path, out: Annotated[Path, typer.Option()], share: float = 0.5) -> None:
    """SHARE is that of LATER, which must have been trained from EARLIER, and so has its whole history."""
    models = mouthed.Model.load(earlier), mouthed.Model.load(later)
    one, other = (safetensors.torch.load_file(model.folder / WEIGHTS) for model in models)
    # A novelty gate is fitted, not trained: a mean of two whitening matrices whitens nothing.
    weights = {name: each if "gates." in name else torch.lerp(one[name], each, share) for name, each in other.items()}
    plan = TrainingPlan.of_model(info := models[1].info, later)
    (network := plan.network(plan.sensor.frame_shape).eval()).load_state_dict(weights)
    graphs = {GRAPH: export_recognizer(network, plan.sensor.frame_shape)}
    write_model(out, info, graphs, safetensors.torch.save(weights), model_card(info))
    training = replace(info.training, valid_wer=mouthed.evaluate(out, valid).wer)
    write_beside(out, out, replace(info, training=training))


if __name__ == "__main__":
    typer.run(main)
