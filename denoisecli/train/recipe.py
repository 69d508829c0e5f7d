"""A recipe: everything that decides a training run, read from TOML."""

import tomllib
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from denoisecli.architectures import NetConfig, config_from_table
from denoisecli.errors import UsageError, describe
from denoisecli.records import parse

BUILT_IN = Path(__file__).with_name("recipes")
NOISE_MODELS = ("pairs", "camera", "photon", "white", "clean")


@dataclass(frozen=True, slots=True)
class DataPlan:
    mix: dict[str, float] = field(default_factory=lambda: {"white": 1.0})
    """The share of examples from each of NOISE_MODELS."""
    patch: int = 64
    batch: int = 16
    scene: int = 0
    """Noise is made, and its profile measured, on squares of this side. 0: on each patch."""
    reuse: float = 1.0
    """How often each pixel of a scene is trained on, on average."""
    sigma: tuple[float, float] = (2.0, 75.0)
    sigma_skew: float = 1.0
    """Above 1, low σ is drawn more often."""
    clipped: float = 0.0
    """The share of white noise that is clipped and rounded as in an 8-bit file."""
    grey: float = 0.0
    generated: float = 0.0
    """The share of clean scenes that are drawn, not photographed."""
    varied: bool = False
    """Also vary the clean scenes' scale, colour and contrast."""
    mixup_from: float = 1.0
    """The fraction of the run after which MixUp is on."""

    def __post_init__(self) -> None:
        if not self.mix or set(self.mix) - set(NOISE_MODELS) or min(self.mix.values()) <= 0:
            raise ValueError(f"mix takes positive shares of {', '.join(NOISE_MODELS)}")
        if min(self.patch, self.batch, self.reuse) <= 0 or 0 < self.scene < self.patch:
            raise ValueError("patch, batch and reuse must be positive, and a scene no smaller than a patch")


@dataclass(frozen=True, slots=True)
class OptimiserPlan:
    rate: float = 1e-3
    """AdamW's learning rate."""
    muon_rate: float = 0.0
    """If positive, Muon trains the inner layers at this rate, and AdamW the rest."""
    weight_decay: float = 0.0
    loss: Literal["psnr", "charbonnier", "mse"] = "psnr"
    floor: float = 0.04
    """The PSNR loss adds this share of the noise's power to a patch's error, so that flat patches do not rule it."""
    schedule: Literal["linear", "halving", "constant"] = "linear"
    warmup: int = 100
    decay: float = 0.8
    """Linear: the closing fraction of the run over which the rate falls to zero. Halving: the period."""

    def __post_init__(self) -> None:
        if self.rate <= 0 or self.decay <= 0:
            raise ValueError("rate and decay must be positive")

    def share_at(self, step: int, done: float) -> float:
        """The share of the full learning rates at `step`, with the fraction `done` of the budget spent."""
        shape = {"linear": (1 - done) / self.decay, "halving": 0.5 ** (done // self.decay), "constant": 1.0}
        return min(1.0, (step + 1) / (self.warmup + 1), shape[self.schedule])


@dataclass(frozen=True, slots=True)
class Budget:
    """The run ends at whichever limit comes first."""

    steps: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        limits = [limit for limit in (self.steps, self.minutes) if limit is not None]
        if not limits or min(limits) <= 0:
            raise ValueError("the budget needs a positive number of steps or minutes")

    def done(self, step: int, seconds: float) -> float:
        return max(step / self.steps if self.steps else 0, seconds / 60 / self.minutes if self.minutes else 0)


@dataclass(frozen=True, slots=True)
class Recipe:
    network: dict[str, Any]
    budget: Budget
    data: DataPlan = field(default_factory=DataPlan)
    optimiser: OptimiserPlan = field(default_factory=OptimiserPlan)
    seed: int = 0

    def __post_init__(self) -> None:
        contract = self.config.contract
        if self.data.patch % contract.step:
            raise ValueError(f"this network needs a patch that is a multiple of {contract.step}")
        if contract.guide == "sigma" and set(self.data.mix) != {"white"}:
            raise ValueError("a network guided by σ trains on white noise alone")

    @property
    def config(self) -> NetConfig:
        return config_from_table(self.network)


def _built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def load_recipe(name: str) -> Recipe:
    """A built-in recipe by name, or a TOML file by path."""
    built_in = _built_in()
    path = built_in.get(name, Path(name))
    if not path.is_file():
        raise UsageError(f"{name}: no such recipe (built in: {', '.join(built_in)})")
    try:
        return parse(Recipe, tomllib.loads(path.read_text("utf-8-sig")))
    except ValueError as error:
        raise UsageError(f"{path}: {describe(error)}") from error


def recipe_to_resume(name: str, began_with: Recipe) -> Recipe:
    """Built-in recipes change with the shipped models, so a run under such a name goes on as it began."""
    if name not in _built_in():
        return load_recipe(name) if Path(name).suffix or Path(name).exists() else began_with
    named = load_recipe(name)
    alike = type(named.config) is type(began_with.config) and named.data.mix.keys() == began_with.data.mix.keys()
    another = any(replace(load_recipe(other), budget=began_with.budget) == began_with for other in _built_in())
    return began_with if alike and not another else named
