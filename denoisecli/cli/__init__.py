"""The `denoise` command. Each subcommand imports what it needs when it runs, so that the others start at once."""

import os
import signal
import sys
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated

import typer

from denoisecli import __version__
from denoisecli.cli import adapt, batch, evaluate, image, inspect, models, score, train
from denoisecli.cli.console import say
from denoisecli.errors import DenoiseError, UsageError, describe

app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: dict[str, Callable[..., int | None]] = {
    "image": image.image,
    "batch": batch.batch,
    "score": score.score,
    "eval": evaluate.evaluate,
    "train": train.train,
    "adapt": adapt.adapt,
    "inspect": inspect.inspect,
}
for _name, _command in _COMMANDS.items():
    app.command(_name)(_command)
app.add_typer(models.app, name="models")


@app.callback(invoke_without_command=True)
def _root(version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False) -> None:
    """Remove noise from photographs and scientific images.

    \b
      denoise photo.jpg                        writes photo_denoised.jpg
      denoise in.png -o out.png --sigma 25     the options: denoise image --help
      denoise batch ./folder
    """
    if version:
        print(f"denoise {__version__}")
        raise typer.Exit


def run(arguments: Sequence[str]) -> int:
    """Run a command line, and give its exit status. Every error becomes a message here."""
    arguments = list(arguments) or ["--help"]
    if arguments[0] not in (*_COMMANDS, "models", "-h", "--help", "--version"):
        arguments.insert(0, "image")
    try:
        status = app(arguments, "denoise", standalone_mode=False) or 0
    except typer.TyperException as error:
        say(f"error: {error.format_message()}")
        return 2
    except (DenoiseError, OSError, MemoryError) as error:
        say(f"error: {describe(error)}")
        return 2 if isinstance(error, UsageError) else 1
    if status == 128 + signal.SIGINT:
        say("stopped")
    return status


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # our own threads fill the cores
    if not sys.warnoptions:
        warnings.simplefilter("ignore")  # libraries' warnings are for programmers; what users need is said in our words
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = run(sys.argv[1:])
    if {"torch", "distributed", "multiprocessing"} & set(sys.modules):  # they have their own tidying to do
        sys.exit(status)
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(status)  # unloading the engine would take as long as denoising a small image
