"""What a run will train, settled from its options before any recording is read: network, units and language."""

import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import safetensors.torch
import torch
from torch import nn

from mouthed.core.errors import MouthedError, about, parsing
from mouthed.core.files import digest
from mouthed.core.model import WEIGHTS
from mouthed.core.provenance import Provenance
from mouthed.data.dataset import Dataset
from mouthed.data.loading import Source
from mouthed.data.manifest import Row
from mouthed.privacy.accounting import epsilon_of
from mouthed.recognition.metadata import RecognizerInfo, read_info
from mouthed.sensors.base import Hints, LipSensor, Settings
from mouthed.sensors.registry import ModelName, lip_sensor, locate, sensor_named, starter_of
from mouthed.text.alphabet import BLANK, MIN_EXAMPLES, Alphabet
from mouthed.text.ctc import CtcSearch, segmented_automaton
from mouthed.text.language import Language
from mouthed.training.adaptation import ENOUGH_TO_RELEARN
from mouthed.training.compression.distillation import Teacher
from mouthed.training.compression.pruning import surviving
from mouthed.training.config import Changes, TrainingConfig, make_recipe, preset
from mouthed.training.config_validation import check_recipe
from mouthed.training.export import export_recognizer
from mouthed.training.models.config import NetworkConfig
from mouthed.training.models.gates import gates_of
from mouthed.training.models.recognizer import RecognizerNetwork
from mouthed.training.models.silentmatch import SilentMatch
from mouthed.training.models.temporal import cpu_has_bfloat16
from mouthed.training.stop_criteria import StopCriteria

_FEW_WORDS = 3


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """The options of `mouthed train`."""

    data: Dataset
    out: Path
    valid: Dataset | None = None
    grammar: Language | None = None
    network: nn.Module | None = None  # the user's own
    preset: str | None = None
    config: Changes = None
    start_from: ModelName | None = None
    teacher: ModelName | None = None
    stop: StopCriteria = field(default_factory=StopCriteria)
    epsilon: float | None = None
    delta: float | None = None
    hints: Hints = field(default_factory=Hints)
    device: str | None = None
    seed: int = 0
    overwrite: bool = False
    trusted_network: bool = False


@dataclass(frozen=True)
class TrainingPlan:
    sensor: LipSensor
    recipe: TrainingConfig
    alphabet: Alphabet
    language: Language
    start_from: ModelName | None
    device: torch.device
    kept: Settings = field(default_factory=dict)  # of the hints, such as a probe
    timed: bool = False  # every row says when its words are
    teacher: Teacher | None = None
    own_network: nn.Module | None = None
    few_recordings: bool = False  # too few to learn again what a model knows

    @classmethod
    def of_options(cls, options: TrainingOptions) -> Self:
        """With `options.epsilon`, nothing in the plan comes from the rows but their sensor."""
        private, rows = options.epsilon is not None, options.data
        first = next((row for row in rows if row.recording is not None or row.path.exists()), rows[0])
        with about(rows.name):
            sensor = lip_sensor((source := Source.of(first, options.hints)).sensor)
        _check_registered(sensor)
        from_starter = private and not options.preset and options.network is None and starter_of(sensor)
        start_from = options.start_from or (f"starter:{sensor.name}" if from_starter else None)
        base, teacher = (read_info(model) if model else None for model in (start_from, options.teacher))
        known, grammar = alphabet_of(base or teacher).joined(alphabet_of(teacher)), options.grammar
        few = not private and len(rows) < ENOUGH_TO_RELEARN
        earlier = base.inference.language if base and few else None
        with about(rows.name):
            units = (
                public_vocabulary(known, grammar, base, teacher)
                if private
                else vocabulary(known, grammar, rows, earlier)
            )
        timed = not private and all(row.columns.get("word_times_s") for row in rows)
        # A file that lies beside a recording, such as its probe, is somebody's data, and outlives their examples.
        personal = base and any(use.kind == "personal" and not use.spends for use in base.provenance.uses)
        inherited = {} if private and personal else _kept(base)
        kept = inherited | dict(sensor.kept(options.hints if private else source.hints(first)))
        recipe = _recipe(options, sensor, base)
        plan = cls(
            lip_sensor(sensor, recipe.front_end), recipe, *units, start_from, _device(options.device), kept, timed,
            own_network=options.network, few_recordings=few,
        )  # fmt: skip
        return plan._under(options.teacher, teacher) if options.teacher and teacher else plan

    def _under(self, model: ModelName, info: RecognizerInfo) -> Self:
        with about(model):
            if info.sensor != self.sensor.name:
                raise MouthedError(f"reads {info.sensor}, and these are {self.sensor.name} recordings. Take another.")
            own = replace(self.of_model(info, model), device=self.device)
            if (own.front_end, own.frame_s) != (self.front_end, self.frame_s):
                cause = "a teacher must read the same features as its student, at the same rate"
                raise MouthedError(f"{cause}. Choose a preset with its front_end and network.upsample.")
            if own.recipe.network.windows or self.recipe.network.windows:
                raise MouthedError("SilentMatch has no letters to teach or to learn. Use the default preset.")
        return replace(
            self, teacher=Teacher(os.fspath(model), info, cache(lambda s: own.network(s).eval()), self.alphabet)
        )

    @classmethod
    def of_model(cls, info: RecognizerInfo, start_from: ModelName | None) -> Self:
        """Return the plan of another model like this one, on the CPU."""
        recipe, language = make_recipe(info.recipe, None), info.inference.language
        return cls(
            lip_sensor(info.sensor, info.front_end),
            recipe,
            alphabet_of(info),
            language,
            start_from,
            torch.device("cpu"),
            _kept(info),
        )

    @cached_property
    def base(self) -> RecognizerInfo | None:
        return read_info(self.start_from) if self.start_from else None

    @property
    def parents(self) -> list[RecognizerInfo]:
        return [info for info in (self.base, self.teacher and self.teacher.info) if info]

    @cached_property
    def inherited(self) -> Provenance:
        """The record of the model that the run starts from, and of its teacher."""
        record = Provenance()
        for model in filter(None, (self.start_from, self.teacher.name if self.teacher else None)):
            parent = read_info(model).provenance.of_weights(digest(locate(model) / WEIGHTS))
            record = record.joined(parent, epsilon_of)
        return record

    @cached_property
    def mixed_precision(self) -> bool:
        """The precision "auto" takes bfloat16 on a GPU that has it, and "native" on a CPU too.

        It has the range of float32, so no loss is scaled, and a clipped gradient keeps its meaning.
        """
        precision = self.recipe.schedule.precision
        if self.device.type == "cuda" and precision in ("auto", "native"):
            # In a user's own LSTM or GRU, cuDNN would take float16 instead.
            return torch.cuda.is_bf16_supported(False) and not self.recipe.network.custom
        return precision == "bfloat16" or (precision == "native" and cpu_has_bfloat16())

    @property
    def front_end(self) -> dict[str, Any]:
        return {**self.recipe.front_end, **self.kept}

    @property
    def rate_hz(self) -> float:
        return self.sensor.rate_hz(self.front_end)

    @property
    def frame_s(self) -> float:
        return 1 / (self.rate_hz * self.recipe.network.upsample)

    @cached_property
    def search(self) -> CtcSearch:
        return CtcSearch(self.alphabet, self.frame_s, self.language)

    @cached_property
    def adapting(self) -> bool:
        """Say whether the run starts from a model that has every unit, but for a few words that few recordings add."""
        known, ours = alphabet_of(self.base), self.alphabet
        has_all = {*ours.characters} <= {*known.characters} and {*ours.words} <= {*known.words}
        return self.base is not None and (has_all or self.known_parts is not None)

    @cached_property
    def known_parts(self) -> int | None:
        """Where a few recordings add words to a model, the number of word parts that it had. The added ones follow."""
        known, ours = alphabet_of(self.base), self.alphabet
        added = len(ours.words) - len(known.words)
        few = 0 < added <= max(_FEW_WORDS, len(known.words) // 4) and self.few_recordings
        spelled = known.words and known.characters == ours.characters and not self.recipe.network.windows
        return known.sizes[1] if self.base and few and spelled else None

    @property
    def flat_start(self) -> float:
        schedule = self.recipe.schedule
        return 0 if self.adapting or self.teacher else max(schedule.flat_start, schedule.timed_start * self.timed)

    def network(self, frame_shape: tuple[int, ...]) -> RecognizerNetwork | SilentMatch:
        """Return the network that the run starts with."""
        design = self.recipe.network
        if design.custom and self.own_network is None:
            cause = f"{self.start_from or 'this configuration'}: has a network of its maker's own"
            remedy = "Only `mouthed.train` can rebuild it, given that module as network="
            raise MouthedError(f"{cause}, whose code is not stored. {remedy}.")
        sizes = frame_shape, self.alphabet.sizes
        own = None if self.own_network is None else deepcopy(self.own_network).cpu()
        network = SilentMatch(design, *sizes) if design.windows else RecognizerNetwork(design, *sizes, own)
        if own is not None:
            _check_exportable(network, frame_shape)
        if self.start_from:
            remedy = "Copy it again." if own is None else "Give the module that it was trained with."
            with about(self.start_from), parsing("model of this design", remedy):
                weights = safetensors.torch.load((locate(self.start_from) / WEIGHTS).read_bytes())
                _adopt(network, weights | _reordered_heads(network, weights, alphabet_of(self.base), self.alphabet))
        for gate in gates_of(network).values() if self.recipe.pruning.gates else ():
            gate.learn()
        return network.to(self.device)

    def pruned(self, trained: nn.Module, frame_shape: tuple[int, ...]) -> tuple[Self, nn.Module]:
        """Return the plan and the network without the gates, and without whatever they have retired."""
        if not self.recipe.pruning.gates:
            return self, trained
        changes = {
            "network": surviving(self.recipe.network, trained),
            "pruning": self.recipe.pruning.model_copy(update={"gates": False}),
        }
        plan = replace(self, recipe=self.recipe.model_copy(update=changes))
        network = replace(plan, start_from=None).network(frame_shape)
        _adopt(network, trained.state_dict())
        return plan, network.eval()


def _check_registered(sensor: LipSensor) -> None:
    """A model stores only its sensor's name, which must lead back to the same front end."""
    if type(sensor_named(sensor.name)) is not type(sensor):
        cause = f"'{sensor.name}' names another sensor than this {type(sensor).__name__}"
        raise MouthedError(f"{cause}. Give it a `name` of its own, and pass it to `mouthed.register_sensor`.")


def _check_exportable(network: nn.Module, frame_shape: tuple[int, ...]) -> None:
    """Find out before the training, and not after it."""
    try:
        export_recognizer(network, frame_shape)
    except Exception as error:  # PyTorch, ONNX Runtime and the user's own code each have their kinds
        cause = " ".join(str(error).split())[:300]
        remedy = "Use operators that ONNX has, and keep the number of frames out of Python's loops and conditions"
        raise MouthedError(f"the network cannot be exported to ONNX for any length ({cause}). {remedy}.") from error
    network.train()


def _adopt(network: nn.Module, weights: dict[str, torch.Tensor]) -> None:
    """Take an earlier model's weights. Units that the alphabet has gained since keep their fresh values."""
    for name, tensor in network.state_dict().items():
        tensor[tuple(map(slice, weights[name].shape[:1]))] = weights[name]


def _reordered_heads(
    network: nn.Module, weights: dict[str, torch.Tensor], known: Alphabet, ours: Alphabet
) -> dict[str, torch.Tensor]:
    """Return the heads' weights for an alphabet that lacks some of the `known` units, or has them in another order."""
    if ours.characters.startswith(known.characters) and ours.words[: len(known.words)] == known.words:
        return {}
    characters, words = "".join(set(ours.characters) & set(known.characters)), set(ours.words) & set(known.words)
    heads = {}
    for name, tensor in network.state_dict().items():
        if (head := name.partition(".")[0]) in ("letters", "parts"):
            new, old = (
                [BLANK, *each.letters(characters)]
                if head == "letters"
                else [BLANK, *(part for word in ("", *words) for part in each.parts(word))]
                for each in (ours, known)
            )
            heads[name] = tensor.index_put((torch.tensor(new),), weights[name][old])
    return heads


def _recipe(options: TrainingOptions, sensor: LipSensor, base: RecognizerInfo | None) -> TrainingConfig:
    if base and base.sensor != sensor.name:
        raise MouthedError(
            f"{options.start_from}: reads {base.sensor}, and these are {sensor.name} recordings. Leave out --from."
        )
    settings = base.recipe if base and not options.preset else preset(sensor, options.preset or "default")
    chose_its_own = base and any(not run.counts_speakers for run in base.provenance.private_runs)
    if base and not options.preset and not chose_its_own:  # its [private] table is only the defaults of its day
        settings = settings | {"private": preset(sensor, "default").get("private", {})}
    recipe = make_recipe(settings, options.config)
    if options.network is not None:
        kept = recipe.network.model_dump(include={"width", "dropout", "upsample", "prior_power", "noise"})
        recipe = recipe.model_copy(update={"network": NetworkConfig(**kept, custom=True)})
    with about(options.config if isinstance(options.config, Path) else f"the preset {options.preset or 'default'}"):
        check_recipe(recipe, lip_sensor(sensor, recipe.front_end), options.epsilon is not None)
    if base:
        free = {"dropout": recipe.network.dropout, "noise": recipe.network.noise}  # they have no weights
        earlier = make_recipe(base.recipe, None).network.model_copy(update=free)
        if (base.front_end_version, earlier) != (sensor.version, recipe.network):
            name = options.start_from or "the starter"
            if earlier.custom != recipe.network.custom and options.network is not None:
                raise MouthedError(f"{name}: has one of mouthed's own networks. Leave out network=.")
            raise MouthedError(f"{name}: has another network. Leave out --preset and --config.")
    return recipe


def _kept(info: RecognizerInfo | None) -> dict[str, Any]:
    return (
        {name: value for name, value in info.front_end.items() if name not in info.recipe["front_end"]} if info else {}
    )


def _device(name: str | None) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise MouthedError("PyTorch finds no CUDA device. Leave out --device, or install a CUDA build.")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))  # torchrun gives each process its own


def alphabet_of(info: RecognizerInfo | None) -> Alphabet:
    return info.inference.alphabet if info else Alphabet()


def vocabulary(
    known: Alphabet, grammar: Language | None, rows: Sequence[Row], earlier: Language | None
) -> tuple[Alphabet, Language]:
    """Without a grammar, the model keeps an n-gram model of its transcripts, beside its `earlier` language."""
    texts = [" ".join(known.split(row.text)) for row in rows]
    if not any(texts):
        raise MouthedError("every transcript is empty. Fill in the text column.")
    language = grammar or replace(Language.of_sentences(texts), earlier=earlier)
    # A grammar may have characters that no transcript has. Its words do not count as examples.
    return known.extended(texts).joined(Alphabet("".join(segmented_automaton(language, known).words))), language


def public_vocabulary(
    known: Alphabet, grammar: Language | None, base: RecognizerInfo | None, teacher: RecognizerInfo | None
) -> tuple[Alphabet, Language]:
    """Words and n-grams that were counted in personal transcripts stay behind in the `base` model."""
    parent = base or teacher
    language = grammar or (parent.inference.language if parent else None)
    if parent and parent.provenance.has_exposed_weights:
        known = Alphabet(by_script=known.by_script).joined(alphabet_of(teacher))
        grammar = language = grammar or (None if parent.inference.language.kind == "ngram" else language)
    if not language:
        remedy = "Give --grammar" if parent else "Give --grammar or --from"
        raise MouthedError(f"private training may not take its words from anybody's transcripts. {remedy}.")
    return known.extended(grammar.automaton.words * MIN_EXAMPLES) if grammar else known, language
