"""denoise inspect"""

from pathlib import Path
from typing import Annotated

from typer import Option

from denoisecli.cli.models import ModelArgument
from denoisecli.cli.options import JsonOption, OverwriteOption
from denoisecli.errors import UsageError
from denoisecli.folders import images_at
from denoisecli.outputs import Output, protect
from denoisecli.report.results import as_json


def inspect(
    name: ModelArgument,
    images: Annotated[Path | None, Option(help="Clean images to measure on. Default: a built-in sample.")] = None,
    sigma: Annotated[float, Option("--sigma", "-s", min=1, max=255, help="The noise to add to them.")] = 25,
    plot: Annotated[Path | None, Option(metavar="FILE", help="Write the plots as PNG, SVG or PDF.")] = None,
    json: JsonOption = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Show a model's parameters, cost, receptive field, gates, filter spectra and attention."""
    from denoisecli.analysis import analyse
    from denoisecli.evaluate import read_clean
    from denoisecli.models import find_model
    from denoisecli.report.inspection import as_plot, as_tables
    from denoisecli.trials import sample_picture

    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise UsageError(f"{plot}: a plot's name ends in .png, .svg or .pdf")
    paths = images_at(images) if images else {}
    protect(paths.values(), filter(None, [plot]))
    picture = plot and Output(plot, overwrite)
    pictures = {key: read_clean(path) for key, path in paths.items()} or {"sample": sample_picture()}
    found = analyse(find_model(name), pictures, sigma)
    print(as_json(found) if json else as_tables(found))
    if picture:
        picture.write(as_plot(found, picture.path.suffix[1:].lower()))
