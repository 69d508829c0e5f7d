"""denoise adapt"""

import time
from dataclasses import replace
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter, say
from denoisecli.cli.options import MODEL_HELP, DeviceOption, QuietOption, ThreadsOption
from denoisecli.cli.train import CheckpointOption, check_checkpoint_name
from denoisecli.errors import ImageError, UsageError
from denoisecli.folders import images_at
from denoisecli.outputs import protect
from denoisecli.settings import check_device


def adapt(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Noisy images from one sensor, or one stack.")],
    output: CheckpointOption,
    minutes: Annotated[float, Option(min=0.001, help="How long to take.")] = 3,
    steps: Annotated[int | None, Option(min=1, help="Stop after this many steps, if that is sooner.")] = None,
    model: Annotated[str, Option("--model", "-m", help=MODEL_HELP)] = "addunet-camera",
    reference: Annotated[Path | None, Option(help="Clean partners of the images: train on pairs.")] = None,
    device: DeviceOption = "auto",
    threads: ThreadsOption = None,
    quiet: QuietOption = False,
) -> None:
    """Fine-tune a model on your own noisy images.

    It checks itself on frames set aside. If it has not clearly gained, it writes the model unchanged and says why.
    """
    from denoisecli.models import find_model
    from denoisecli.pairing import Pair, Pairing, pair_up

    began, base = time.monotonic(), find_model(model)
    check_checkpoint_name(output)
    if base.header is None:
        raise UsageError(f"{model}: only denoise's own checkpoints can be adapted")
    protect([base.path], [output])
    pairing = (
        pair_up(folder, reference) if reference else Pairing([Pair(n, p, p) for n, p in images_at(folder).items()])
    )
    if pairing.unpaired:
        raise ImageError(next(iter(pairing.unpaired.values())))

    from denoisecli.nets.storage import save_network
    from denoisecli.train import adapt as tuning
    from denoisecli.train.own_noise import load_scenes
    from denoisecli.train.recipe import Budget
    from denoisecli.train.team import join_team

    scenes, set_aside = load_scenes(pairing.pairs, base.contract, folder)
    with join_team(check_device(device), threads) as team, Meter("%", quiet) as meter:
        say(f"adapting {model} to {len(scenes)} frames, on {team.device}", quiet)
        budget = Budget(steps, max(minutes / 2, minutes - (time.monotonic() - began + 3) / 60))
        verdict = tuning.adapt(
            base,
            scenes,
            set_aside,
            budget,
            team.device,
            lambda done: meter.update(100 * done, 100),
        )
    record = {"from": base.digest, "improved": verdict.improved, "check": verdict.reason, "steps": verdict.steps}
    save_network(output, verdict.network, replace(base.header, training={"adapted": record}))
    say(
        f"{output}: {'adapted' if verdict.improved else f'the same as {model}'}: {verdict.reason}",
        quiet and verdict.improved,
    )
