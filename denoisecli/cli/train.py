"""denoise train"""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter, say
from denoisecli.cli.options import DeviceOption, QuietOption, ThreadsOption
from denoisecli.errors import UsageError
from denoisecli.outputs import protect
from denoisecli.settings import check_device

Folders = tuple[Path, Path] | None
CheckpointOption = Annotated[
    Path, Option("--output", "-o", metavar="FILE.safetensors", help="The checkpoint to write.")
]


def check_checkpoint_name(path: Path) -> None:
    if path.suffix != ".safetensors":
        raise UsageError(f"{path}: a checkpoint's name ends in .safetensors")


def train(
    recipe_name: Annotated[str, Argument(metavar="RECIPE", help="A built-in recipe's name, or a TOML file.")],
    output: CheckpointOption,
    clean: Annotated[list[Path] | None, Option(metavar="DIR", help="Clean images. May be repeated.")] = None,
    pairs: Annotated[Folders, Option(metavar="NOISY CLEAN", help="Folders of real pairs.")] = None,
    validate: Annotated[Path | None, Option(metavar="DIR", help="Clean images to validate on.")] = None,
    validate_pairs: Annotated[Folders, Option(metavar="NOISY CLEAN", help="Pairs to validate on.")] = None,
    steps: Annotated[int | None, Option(min=1, help="Replaces the recipe's budget.")] = None,
    minutes: Annotated[float | None, Option(min=0.001, help="Replaces the recipe's budget.")] = None,
    init: Annotated[str | None, Option(metavar="MODEL", help="Start from this model, or from Uformer weights.")] = None,
    seed: Annotated[int | None, Option(min=0, help="Replaces the recipe's seed.")] = None,
    save_every: Annotated[float, Option(min=0, help="Seconds between saves.")] = 60,
    compiled: Annotated[bool, Option("--compile", help="Compile the network first. Needs a C++ compiler.")] = False,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Train a network from a recipe. The same command resumes a run that was stopped.

    Without images to validate on, one in twenty is set aside.
    """
    from denoisecli.models import locate
    from denoisecli.train.recipe import Budget, load_recipe, recipe_to_resume
    from denoisecli.train.state import state_path, stored_run

    check_checkpoint_name(output)
    state, first = state_path(output), locate(init)[0] if init else None
    recipe = recipe_to_resume(recipe_name, stored_run(state)[0]) if state.exists() else load_recipe(recipe_name)
    protect(filter(None, [first]), [output])
    budget = Budget(steps, minutes) if steps or minutes else recipe.budget
    recipe = replace(recipe, budget=budget, seed=recipe.seed if seed is None else seed)

    from denoisecli.train import loop
    from denoisecli.train.corpus import load_corpus, split
    from denoisecli.train.start import start_from
    from denoisecli.train.team import join_team

    with join_team(check_device(device), threads) as team:
        quiet = quiet or team.rank > 0
        corpus = load_corpus(clean or [], pairs)
        if validate or validate_pairs:
            set_aside = load_corpus([validate] if validate else [], validate_pairs)
        else:
            corpus, set_aside = split(corpus)
        say(f"training on {len(corpus.clean)} images and {len(corpus.pairs)} pairs, on {team.device}", quiet)
        if state.exists():
            say(f"resuming {state}, with the recipe that it began with", quiet)
        with Meter("%", quiet) as meter:
            _, progress = loop.train(
                recipe,
                corpus,
                set_aside,
                output,
                team,
                start=(lambda network: say(start_from(network, first), quiet)) if first else None,
                watch=lambda progress: meter.update(100 * progress.done, 100, str(progress)),
                save_every=save_every,
                compiled=compiled,
            )
        say(f"{output}: {progress}", quiet)
