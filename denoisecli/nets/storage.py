"""Networks to and from checkpoint files."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from denoisecli import atomic
from denoisecli.checkpoint import Header, is_pickle
from denoisecli.errors import ModelError
from denoisecli.nets import Network, build

_WRAPPERS = ("params_ema", "params", "state_dict", "model_state_dict", "model", "net")


def save_tensors(path: Path, tensors: dict[str, Tensor], header: Header) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    atomic.write_bytes(path, safetensors.torch.save(plain, header.to_metadata()))


def save_network(path: Path, network: Network, header: Header) -> None:
    """Write the kernels as float16, which halves the file; the small tensors stay as they are."""
    state = network.state_dict()
    save_tensors(path, {name: value.half() if value.ndim > 1 else value for name, value in state.items()}, header)


def read_tensors(path: Path) -> dict[str, Tensor]:
    """Anyone's weights, out of the wrappers that trainers put them in. A pickle may hold tensors only, never code."""
    try:
        found = torch.load(path, "cpu", weights_only=True) if is_pickle(path) else safetensors.torch.load_file(path)
        while wrapper := next((key for key in _WRAPPERS if isinstance(found.get(key), dict)), None):
            found = found[wrapper]
        return {name.removeprefix("module."): value for name, value in found.items() if isinstance(value, Tensor)}
    except Exception as error:  # unpickling raises every kind of error
        raise ModelError(f"{path}: not a file of plain tensors, so it is not loaded") from error


def load_network(path: Path, header: Header) -> Network:
    tensors = read_tensors(path)
    with torch.random.fork_rng(devices=[]):
        network = build(header.config)
    try:
        network.load_state_dict(tensors)
    except RuntimeError as error:
        raise ModelError(f"{path}: its tensors do not fit the network that it describes") from error
    return network.eval()
