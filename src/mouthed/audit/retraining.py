"""The parts of an audit that train new models: canaries, and a sweep over epsilon. None of the models is kept."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import nn

from mouthed.audit.canaries import canary_bound
from mouthed.audit.membership import independent_units, likelihood_ratio
from mouthed.audit.subject import ModelOutputs, read
from mouthed.audit.verdicts import AttackResult
from mouthed.core.errors import MouthedError
from mouthed.core.ledger import Spend
from mouthed.core.progress import ProgressCallback
from mouthed.metrics.bootstrap import rate
from mouthed.privacy.accounting import epsilon_of
from mouthed.recognition.metadata import RecognizerInfo
from mouthed.training.dp.dp_sgd import DEFAULT_DELTA, Budget, fit_privately, plan_budget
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
        budget = self._own_budget()
        delta = budget.delta if budget else 0.0
        result = canary_bound(self.members, self.plan.alphabet, delta, lambda each: self._fit(each, budget, "Canaries"))
        return {**vars(result), "epsilon": budget and epsilon_of(budget.spends, budget.delta)}

    def _own_budget(self) -> Budget | None:
        record = self.info.provenance
        if not record.ledger:
            return None
        run, delta = record.private_runs[-1], record.delta or DEFAULT_DELTA
        return plan_budget(self.plan, self._speakers, epsilon_of(run.spends, delta), delta, run.spends[-1].steps)

    def sweep(self, epsilons: Sequence[float], reference: ModelOutputs | None) -> list[dict[str, Any]]:
        examples, points = [*self.members, *self.others], []
        member = np.arange(len(examples)) < len(self.members)
        own = self.info.ledger
        delta, steps = (own.delta, own.spends[-1].steps) if own else (None, None)
        for epsilon in sorted(set(epsilons)):
            try:
                budget = plan_budget(self.plan, self._speakers, epsilon, delta, steps)
            except MouthedError as error:
                self.progress.notice(f"The sweep leaves out one run: {error}")
                continue
            network = self._fit(self.members, budget, f"Epsilon {epsilon:g}")
            scores = likelihood_ratio(examples, member, read(network, self.plan.alphabet, examples), reference)
            wer = rate(*word_errors(network, self.plan, self.others).T[:2].astype(int))
            points.append(
                {
                    "epsilon": epsilon,
                    "wer": wer,
                    "auc": AttackResult.of(member, scores, independent_units(examples, member)).auc,
                }
            )
        return points

    def total_epsilon(self) -> float | None:
        """Return the composed epsilon of the model and all runs here, or None if the model is not private."""
        ledger = self.info.ledger
        return epsilon_of([*ledger.spends, *self.spends], ledger.delta) if ledger else None

    def _fit(self, examples: Sequence[Example], budget: Budget | None, stage: str) -> nn.Module:
        def show(state: TrainingState) -> None:
            self.progress.update(stage, state.done)

        if budget is None:
            return fit(self.plan, examples, StopCriteria(self.minutes, self.info.training.steps), show)
        self.spends += budget.spends
        return fit_privately(self.plan, examples, budget, StopCriteria(self.minutes), show)
