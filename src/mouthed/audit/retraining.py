"""The parts of an audit that train new models: canaries, and a sweep over epsilon. None of the models is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from mouthed.audit.canaries import CANARIES, canary_bound
from mouthed.audit.membership import likelihood_ratio
from mouthed.audit.subject import ModelOutputs, read, speakers_of
from mouthed.core.errors import MouthedError
from mouthed.core.ledger import Ledger, Spend
from mouthed.core.progress import ProgressCallback
from mouthed.metrics.bootstrap import ratio
from mouthed.metrics.detection import Detection
from mouthed.privacy.accounting import epsilon_of
from mouthed.recognition.metadata import RecognizerInfo
from mouthed.training.dp.dp_sgd import fit_privately, open_ledger
from mouthed.training.examples import Example
from mouthed.training.loop import TrainingState
from mouthed.training.plan import TrainingPlan
from mouthed.training.recognition import fit, word_errors
from mouthed.training.stop_criteria import StopCriteria


@dataclass
class Retraining:
    info: RecognizerInfo  # of the model under audit
    plan: TrainingPlan
    members: Sequence[Example]
    others: Sequence[Example]
    minutes: float  # for each run
    progress: ProgressCallback
    spends: list[Spend] = field(default_factory=list)

    @property
    def _speakers(self) -> int:
        return len({example.row.speaker for example in self.members})

    def canaries(self) -> dict[str, Any]:
        """Repeat the model's own last run, with canaries among its speakers."""
        ledger = self.info.ledger
        if ledger:
            spends = ledger.spends[-1:]
            ledger = Ledger(epsilon_of(spends, ledger.delta), ledger.delta, self._speakers + CANARIES // 2, spends)
        delta = ledger.delta if ledger else 0.0
        result = canary_bound(self.members, self.plan.alphabet, delta, lambda each: self._fit(each, ledger, "Canaries"))
        return {**vars(result), "epsilon": ledger and ledger.epsilon}

    def sweep(self, epsilons: Sequence[float], reference: ModelOutputs | None) -> list[dict[str, Any]]:
        examples, points = [*self.members, *self.others], []
        member = np.arange(len(examples)) < len(self.members)
        own = self.info.ledger
        delta, steps = (own.delta, own.spends[-1].steps) if own else (None, None)
        for epsilon in sorted(set(epsilons)):
            try:
                ledger = open_ledger(self.plan, self._speakers, epsilon, delta, steps)
            except MouthedError as error:
                self.progress.notice(f"The sweep leaves out one run: {error}")
                continue
            network = self._fit(self.members, ledger, f"Epsilon {epsilon:g}")
            scores = likelihood_ratio(examples, member, read(network, self.plan.alphabet, examples), reference)
            wer = ratio(*word_errors(network, self.plan, self.others).T)
            points.append(
                {"epsilon": epsilon, "wer": wer, "auc": Detection.of(member, scores, speakers_of(examples)).auc}
            )
        return points

    def total_epsilon(self) -> float | None:
        """Return the composed epsilon of the model and all runs here, or None if the model is not private."""
        ledger = self.info.ledger
        return epsilon_of([*ledger.spends, *self.spends], ledger.delta) if ledger else None

    def _fit(self, examples: Sequence[Example], ledger: Ledger | None, stage: str) -> nn.Module:
        def show(state: TrainingState) -> None:
            self.progress.update(stage, state.done)

        if ledger is None:
            return fit(self.plan, examples, StopCriteria(self.minutes, self.info.training.steps), show)
        self.spends.append(ledger.spends[-1])
        return fit_privately(self.plan, examples, ledger, StopCriteria(self.minutes), show)
