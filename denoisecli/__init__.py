"""Remove noise from photographs and scientific images."""

from typing import TYPE_CHECKING

from denoisecli.errors import DenoiseError

if TYPE_CHECKING:
    from denoisecli.denoiser import Denoiser

__all__ = ["DenoiseError", "Denoiser"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    """Import `Denoiser` on first use, so that commands that need no NumPy start at once."""
    if name == "Denoiser":
        from denoisecli.denoiser import Denoiser

        return Denoiser
    raise AttributeError(name)
