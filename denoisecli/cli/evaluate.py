"""denoise eval"""

from itertools import product
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter
from denoisecli.cli.options import ComputeOptions, ModelOption, OutputOptions, grouped
from denoisecli.cli.presenter import Presenter, method
from denoisecli.errors import ImageError, UsageError, describe
from denoisecli.folders import images_at
from denoisecli.report.results import Row, as_text, means
from denoisecli.settings import Settings, Treatment, parse_sigma


@grouped
def evaluate(
    clean: Annotated[Path, Argument(metavar="CLEAN_DIR", help="Clean images.")],
    *,
    sigma: Annotated[str, Option("--sigma", "-s", help="The noise levels to add, in 255ths.")] = "15,25,50",
    model: ModelOption = "addunet-gauss",
    grey: Annotated[bool, Option("--grey", "--gray", help="Turn colour images to grey first.")] = False,
    clip: Annotated[bool, Option("--clip", help="Clip and round the noisy images, as 8-bit files are.")] = False,
    estimate: Annotated[bool, Option("--estimate", help="Let the model measure σ, and do not tell it.")] = False,
    seed: Annotated[int, Option(min=0, help="The seed of the noise.")] = 0,
    options: ComputeOptions,
    output: OutputOptions,
) -> int:
    """Add seeded Gaussian noise to clean images, remove it, and score the result."""
    from denoisecli.evaluate import read_clean, scored, with_noise
    from denoisecli.frames import plain_frame
    from denoisecli.pipeline import Pipeline
    from denoisecli.score import before_and_after

    sigmas = [level for level in map(parse_sigma, sigma.split(",")) if isinstance(level, float)]
    if len(sigmas) <= sigma.count(","):
        raise UsageError("eval adds the noise, so its sigma cannot be auto; see --estimate")
    paths, rows = images_at(clean), list[Row]()
    presenter, pipeline = Presenter(output, None, paths.values()), Pipeline(Settings(model, options.compute()))
    with Meter("images", output.quiet) as meter:
        for level, (name, path) in product(sigmas, paths.items()):
            meter.update(len(rows), len(sigmas) * len(paths))
            try:
                truth = read_clean(path, grey)
            except ImageError as error:
                rows.append({"name": name, "sigma": level, "psnr": None, "ssim": None, "error": describe(error)})
                presenter.tell(rows[-1])
                continue
            noisy = with_noise(truth, level, name, seed, clip)
            (result,), facts = pipeline.denoised([plain_frame(noisy)], Treatment("auto" if estimate else level))
            scores = before_and_after(scored(noisy, truth, clip=False), scored(result.pixels[:], truth))
            rows.append({"name": name, **scores, **facts, "sigma": level})
    presenter.say(f"{len(paths)} images; {method(rows)}")
    levels = [{"sigma": level, **means([row for row in rows if row["sigma"] == level])} for level in sigmas]
    text = as_text([{"name": f"{row['sigma']:g}", **row} for row in levels], "σ", mean=False)
    return presenter.present(rows, text=text, sigmas=levels)
