"""The checkpoint format: a safetensors file that describes its own network. Reading it needs no torch."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from denoisecli.architectures import NetConfig, config_from_table, config_to_table
from denoisecli.errors import ModelError, describe

FORMAT_VERSION = 1
_KEY = "denoisecli"


@dataclass(frozen=True, slots=True)
class Header:
    config: NetConfig
    tile: int
    """The side of the patches that the network was trained on."""
    training: dict[str, Any] = field(default_factory=dict)
    """How the weights were made: the recipe, steps, minutes and validation PSNR."""

    def to_metadata(self) -> dict[str, str]:
        table = {
            "format": FORMAT_VERSION,
            "network": config_to_table(self.config),
            "tile": self.tile,
            "training": self.training,
        }
        return {_KEY: json.dumps(table)}


def is_pickle(path: Path) -> bool:
    return path.suffix.lower() in (".pth", ".pt", ".ckpt", ".bin", ".pkl")


def read_header(path: Path) -> Header | None:
    """The header of one of our checkpoints, or None for anyone else's weights."""
    if is_pickle(path):
        return None
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
        if text is None:
            return None
        table = json.loads(text)
        if table["format"] > FORMAT_VERSION:
            raise ModelError(f"{path}: checkpoint format {table['format']} needs a newer denoise")
        return Header(config_from_table(table["network"]), int(table["tile"]), table["training"])
    except (SafetensorError, OSError, ValueError, KeyError, TypeError) as error:
        raise ModelError(f"{path}: not a readable checkpoint ({describe(error)})") from error
