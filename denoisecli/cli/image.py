"""denoise IN"""

import re
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from denoisecli.cli.console import Meter
from denoisecli.cli.options import DenoiseOptions, OutputOptions, QualityOption, ReferenceOption, ReportOption, grouped
from denoisecli.cli.presenter import Presenter, method
from denoisecli.errors import UsageError
from denoisecli.images import about
from denoisecli.images.formats import format_to_write, output_extension
from denoisecli.outputs import Output, protect


def _default_name(source: Path) -> str:
    with about(source):
        extension = output_extension(source)
    stem, inner = re.fullmatch(r"(?is)(.*?)(\.ome)?", source.stem).groups("")  # type: ignore[union-attr]
    return f"{stem}_denoised{inner}{extension}"


@grouped
def image(
    source: Annotated[Path, Argument(metavar="IN", help="The image file.")],
    *,
    target: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT", help="Its extension picks the format. Default: IN_denoised.ext."),
    ] = None,
    options: DenoiseOptions,
    quality: QualityOption = None,
    reference: ReferenceOption = None,
    report: ReportOption = None,
    output: OutputOptions,
) -> int:
    """Denoise one image. This is the default command, so the word `image` may be left out.

    With no option it uses addunet-camera, which is blind; with --sigma alone, addunet-gauss.
    """
    from denoisecli.pipeline import Pipeline

    began, settings = time.monotonic(), options.settings(quality)
    if source.is_dir():
        raise UsageError(f"{source} is a folder: use denoise batch")
    named = target is not None and not target.is_dir()
    target = target if target and named else (target or source.parent) / _default_name(source)
    format_to_write(target.suffix)
    if reference:
        from denoisecli.pairing import References

        reference = References(reference).find(source.name)
    inputs = [source, *filter(None, [reference])]
    protect(inputs, [target])
    presenter, pipeline = Presenter(output, report, inputs, [target]), Pipeline(settings)
    presenter.check_sigma(pipeline)
    written = Output(target, output.overwrite or named)
    with Meter("MP", output.quiet) as meter:
        facts = pipeline.run(
            source, target, written.finished, lambda done, total: meter.update(done / 1e6, total / 1e6)
        )
    row = {"name": source.name, "status": "done", "output": str(target), **facts}
    presenter.tell(row)
    presenter.say(f"{source} -> {target} ({method([row])}, {time.monotonic() - began:.1f} s)")
    if reference:
        from denoisecli.assess import score_output

        row |= score_output(source, target, reference, settings.reading)

    def previews() -> list:
        from denoisecli.report.preview import preview_files

        return [preview_files(source.name, source, target, settings.reading)]

    return presenter.present([row], previews)
