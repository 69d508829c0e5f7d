"""Reading and writing image files."""

from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from denoisecli.errors import DenoiseError, ImageError, describe
from denoisecli.images.formats import format_of_content
from denoisecli.settings import Reading

if TYPE_CHECKING:
    from denoisecli.images.picture import Picture


@contextmanager
def about(path: Path, trouble: str = "") -> Iterator[None]:
    """Turn what goes wrong with an image into one line that names its file. Codecs raise every kind of error."""
    try:
        yield
    except ImageError as error:
        if error.path is not None:
            raise
        raise ImageError(str(error), path) from error
    except (DenoiseError, CancelledError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise ImageError(error.strerror, Path(error.filename or path)) from error
        cause = describe(error)
        raise ImageError(
            f"{trouble} ({cause})" if trouble and not isinstance(error, MemoryError) else cause, path
        ) from error


@contextmanager
def open_picture(path: Path, reading: Reading, admitted: Callable[[], None] = lambda: None) -> Iterator["Picture"]:
    """The frames of a large file are read on demand, while it is open."""
    from denoisecli.images.picture import Source

    with ExitStack() as closing:
        with about(path):
            format = format_of_content(path)
        with about(path, f"not a readable {format.name} file"):
            picture = format.codec(format.reader)(Source(path, reading, closing, admitted))
        yield picture
