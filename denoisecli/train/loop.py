"""A training run, from a recipe and a corpus to a checkpoint."""

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch

from denoisecli.checkpoint import Header
from denoisecli.errors import UsageError
from denoisecli.nets import Network, build
from denoisecli.nets.storage import save_network
from denoisecli.train.data import Batch, Corpus, SceneMaker, stacked
from denoisecli.train.recipe import Recipe
from denoisecli.train.state import load_state, save_state, state_path, stored_run
from denoisecli.train.step import Stepper, mean_psnr
from denoisecli.train.supply import Batches
from denoisecli.train.team import Team

_VALIDATION_SCENES = 48
_VALIDATION_SIDE = 256


@dataclass(slots=True)
class Progress:
    steps: int = 0
    seconds: float = 0.0
    done: float = 0.0
    loss: float | None = None
    validation_psnr: float | None = None

    def __str__(self) -> str:
        validation = "" if self.validation_psnr is None else f", validation {self.validation_psnr:.2f} dB"
        return f"step {self.steps}, loss {self.loss or 0:.4g}{validation}"


def _validation_batches(corpus: Corpus, recipe: Recipe) -> list[Batch]:
    """The recipe's own mix, as far as the images set aside allow, and the same in every run."""
    mix = {
        kind: share for kind, share in recipe.data.mix.items() if (corpus.pairs if kind == "pairs" else corpus.clean)
    }
    mix.pop("clean", None)
    if not mix:
        return []
    contract = recipe.config.contract
    maker = SceneMaker(corpus, replace(recipe.data, mix=mix, generated=0.0), contract, np.random.default_rng(0))
    side = recipe.data.patch if contract.radius is None else _VALIDATION_SIDE
    return [stacked([maker.scene(side)], contract.channels) for _ in range(_VALIDATION_SCENES)]


def _header(recipe: Recipe, progress: Progress) -> Header:
    return Header(recipe.config, recipe.data.patch, {"recipe": asdict(recipe), **asdict(progress)})


def _resume(state: Path, recipe: Recipe, network: Network, stepper: Stepper) -> Progress:
    began_with, saved = stored_run(state)
    if replace(began_with, budget=recipe.budget) != recipe:
        raise UsageError(f"{state}: this run began with another recipe; delete it or choose another output")
    load_state(state, network, stepper.optimisers)
    return Progress(**saved)


def train(
    recipe: Recipe,
    corpus: Corpus,
    set_aside: Corpus,
    output: Path,
    team: Team,
    start: Callable[[Network], None] | None = None,
    watch: Callable[[Progress], None] | None = None,
    save_every: float = 60.0,
    validations: int = 10,
    compiled: bool = False,
) -> tuple[Network, Progress]:
    """Train until the budget is spent, resuming from the state beside `output` if there is one.

    `start` sets the first weights of a new run. The team's leader writes the files and calls `watch`.
    """
    torch.manual_seed(recipe.seed)
    network, state, progress = build(recipe.config), state_path(output), Progress()
    if start and not state.exists():
        start(network)
    network.to(team.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    stepper = Stepper(team.shared(network), recipe.optimiser, team.device, compiled)
    if state.exists():
        progress = _resume(state, recipe, network, stepper)
    rng = np.random.default_rng([recipe.seed, team.rank, progress.steps])
    batches = Batches(SceneMaker(corpus, recipe.data, recipe.config.contract, rng), team.device, team.workers)
    leads = team.rank == 0
    validation = _validation_batches(set_aside, recipe) if leads else []
    began, saved_at = None, progress.seconds
    progress.done = recipe.budget.done(progress.steps, progress.seconds)
    batch = batches.draw(progress.done)
    while (done := progress.done) < 1:
        pending = stepper.step(batch, recipe.optimiser.share_at(progress.steps, done))
        batch, loss = batches.draw(done), float(pending)  # in this order, a GPU has work while the batch is drawn
        began = began or time.monotonic() - progress.seconds  # the first step may have had to compile
        progress.loss = loss if progress.loss is None else 0.99 * progress.loss + 0.01 * loss
        progress.steps += 1
        progress.seconds = team.agree(time.monotonic() - began)
        progress.done = min(1.0, recipe.budget.done(progress.steps, progress.seconds))
        if validation and int(progress.done * validations) > int(done * validations):
            progress.validation_psnr = mean_psnr(network, validation, team.device)
        if leads and (progress.done == 1 or progress.seconds - saved_at >= save_every):
            save_state(state, network, stepper.optimisers, _header(recipe, progress))
            save_network(output, network, _header(recipe, progress))
            saved_at = progress.seconds
        if leads and watch:
            watch(progress)
    if leads:
        save_network(output, network, _header(recipe, progress))
    return network.eval(), progress
