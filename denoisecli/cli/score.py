"""denoise score"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter
from denoisecli.cli.options import DenoiseOptions, OutputOptions, ReportOption, grouped
from denoisecli.cli.presenter import Presenter, method
from denoisecli.errors import ImageError, UsageError, describe
from denoisecli.report.results import Row


@grouped
def score(
    images: Annotated[Path, Argument(metavar="A", help="The file or folder to score.")],
    reference: Annotated[Path, Argument(metavar="B", help="The reference file or folder.")],
    *,
    data_range: Annotated[
        float | None, Option(help="The peak for PSNR, in the files' units. Default: nominal.")
    ] = None,
    regions: Annotated[bool, Option("--regions", help="Add RMSE in flat, edge and textured regions.")] = False,
    options: DenoiseOptions,
    report: ReportOption = None,
    output: OutputOptions,
) -> int:
    """PSNR and SSIM of two files, or of two folders paired by name.

    With --model or --sigma, A is denoised first and both scores are shown.
    """
    from denoisecli.assess import Scorer
    from denoisecli.pairing import pair_up

    if data_range is not None and not 0 < data_range < float("inf"):
        raise UsageError(f"data range is {data_range}, not a positive number")
    settings, pairing, pipeline = options.settings(), pair_up(images, reference), None
    presenter = Presenter(output, report, [path for pair in pairing.pairs for path in (pair.image, pair.reference)])
    if options.model or options.sigma:
        from denoisecli.pipeline import Pipeline

        pipeline = Pipeline(settings)
        presenter.check_sigma(pipeline)
    shown = []
    if report:
        from denoisecli.report.preview import spread

        shown = spread(pairing.pairs)
    scorer, rows = Scorer(settings.reading, pipeline, data_range, regions), list[Row]()
    with Meter("pairs", output.quiet) as meter:
        for pair in pairing.pairs:
            meter.update(len(rows), len(pairing.pairs))
            try:
                rows.append(scorer.score(pair, with_preview=pair in shown))
            except ImageError as error:
                rows.append({"name": pair.name, "psnr": None, "ssim": None, "error": describe(error)})
            presenter.tell(rows[-1])
    for name, cause in pairing.unpaired.items():
        rows.append({"name": name, "psnr": None, "ssim": None, "error": cause})
        presenter.tell(rows[-1])
    for path in pairing.unused:
        presenter.tell({"name": path, "notes": [f"has no partner in {images}"]})
    if ranges := sorted({row["data_range"] for row in rows if "data_range" in row}):
        listed = ", ".join(f"{value:g}" for value in ranges) if len(ranges) < 4 else f"{ranges[0]:g} to {ranges[-1]:g}"
        presenter.say("; ".join(filter(None, [f"data range {listed}", method(rows)])))
    return presenter.present(rows, lambda: scorer.previews, denoised=pipeline is not None)
