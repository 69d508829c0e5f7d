"""Other people's denoisers, through the `spandrel` extra."""

from pathlib import Path

import torch
from torch import Tensor

from denoisecli.architectures import Contract
from denoisecli.errors import ModelError, describe, missing_extra
from denoisecli.nets.base import Network
from denoisecli.nets.storage import read_tensors


class ForeignNetwork(Network):
    def __init__(self, path: Path, name: str) -> None:
        super().__init__()
        tensors = read_tensors(path)
        try:
            import spandrel
            from spandrel_extra_arches import install
        except ModuleNotFoundError as error:
            other = missing_extra("other people's weights", "spandrel").replace("needs", "need")
            raise ModelError(f"{name}: not a denoiser that denoise trained; {other}") from error
        install(ignore_duplicates=True)  # Restormer is among these
        try:
            self.described = spandrel.ModelLoader().load_from_state_dict(tensors)
        except spandrel.UnsupportedModelError as error:
            raise ModelError(f"{name}: not a denoiser that denoise or spandrel knows") from error
        except (RuntimeError, KeyError, ValueError) as error:
            raise ModelError(f"{name}: spandrel cannot load it ({describe(error)[:200]})") from error
        channels, kind = self.described.input_channels, self.described.architecture.id
        if (
            self.described.purpose != "Restoration"
            or channels != self.described.output_channels
            or channels not in (1, 3)
        ):
            raise ModelError(f"{name}: not a denoiser, but a {kind} for {self.described.purpose}")
        self.model = self.described.model.eval()
        guide = "sigma" if kind == "DRUNet" else "none"  # spandrel would always tell it σ 15
        self.contract = Contract(channels, self.described.size_requirements.multiple_of, guide=guide)  # type: ignore[arg-type]

    def change(self, centred: Tensor, guide: Tensor) -> Tensor:
        noisy = (centred + 0.5).clamp(0, 1).contiguous()
        if self.contract.guide == "sigma":
            return self.model(torch.cat([noisy, guide[:, :, None, None].expand_as(noisy[:, :1])], 1)) - noisy
        return self.described(noisy) - noisy
