"""denoise models"""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from denoisecli.cli.console import say
from denoisecli.cli.options import MODEL_HELP, JsonOption
from denoisecli.errors import UsageError
from denoisecli.outputs import protect
from denoisecli.report.results import as_json, printable

app = typer.Typer()
ModelArgument = Annotated[str, Argument(metavar="MODEL", help=MODEL_HELP)]


@app.callback(invoke_without_command=True)
def models(context: typer.Context, json: JsonOption = False) -> None:
    """List the catalogue, or act on one model."""
    from denoisecli.models.catalogue import load_catalogue

    if context.invoked_subcommand:
        return
    catalogue = load_catalogue()
    if json:
        print(as_json({"models": [{"name": name, **asdict(entry)} for name, entry in catalogue.items()]}))
        return
    width = max(map(len, catalogue))
    for name, entry in catalogue.items():
        size = f"{entry.path.stat().st_size / 1e6:.1f} MB" if entry.path and entry.path.is_file() else "-"
        print(printable(f"{name:{width}}  {'Hub' if size == '-' and entry.hub else size:>8}  {entry.purpose}"))


@app.command()
def show(name: ModelArgument) -> None:
    """Show a model's card: its data, recipe, measured quality and limits."""
    from denoisecli.models import find_model
    from denoisecli.models.card import card

    text = "\n".join(map(printable, card(find_model(name)).splitlines()))
    if sys.stdout.isatty():
        from rich.console import Console
        from rich.markdown import Markdown

        Console().print(Markdown(text))
    else:
        print(text)


@app.command()
def pull(
    names: Annotated[list[str] | None, Argument(metavar="[MODEL]...", help="Default: the catalogue.")] = None,
) -> None:
    """Download and verify models ahead of time, and print their paths."""
    from denoisecli.models import locate
    from denoisecli.models.catalogue import load_catalogue

    for name in names or load_catalogue():
        print(printable(str(locate(name)[0])))


@app.command()
def push(
    names: Annotated[list[str], Argument(metavar="MODEL...", help=MODEL_HELP)],
    repo: Annotated[str, Argument(metavar="OWNER/REPO", help="Made if it does not exist.")],
    public: Annotated[bool, Option("--public", help="Make a new repository public. Default: private.")] = False,
) -> None:
    """Upload checkpoints with their cards to the Hugging Face Hub, and print their catalogue entries."""
    from denoisecli.models import find_model
    from denoisecli.models.hub import upload

    print(upload([find_model(name) for name in names], repo.removeprefix("hf://"), public))


@app.command()
def export(
    name: ModelArgument,
    target: Annotated[Path | None, Option("--output", "-o", metavar="FILE.onnx", help="Default: MODEL.onnx.")] = None,
) -> None:
    """Write a model as ONNX."""
    from denoisecli.engines.export import public_graph
    from denoisecli.models import find_model
    from denoisecli.outputs import Output

    model = find_model(name)
    if model.header is None:
        raise UsageError(f"{name}: only denoise's own checkpoints can be exported")
    output = Output(target or Path(f"{model.short_name}.onnx"), overwrite=target is not None)
    protect([model.path], [output.path])
    output.write(public_graph(model))
    say(f"{name} -> {output.path}")
