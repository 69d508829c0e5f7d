"""Starting a run from weights that exist: one of our checkpoints, or a Uformer's."""

import re
from pathlib import Path

from torch import Tensor

from denoisecli.architectures import MultiScaleConfig
from denoisecli.checkpoint import read_header
from denoisecli.errors import ModelError
from denoisecli.nets import Network
from denoisecli.nets.multiscale import MultiScaleAdditiveUNet
from denoisecli.nets.storage import read_tensors
from denoisecli.nets.utdpfc import UTDPFC

_BLOCK_END = re.compile(r"(en|de)coders\.\d+\.\d+\.2\.(weight|bias)")
"""A multi-scale block that the checkpoint lacks starts with this at zero, and so changes nothing."""
_UFORMER_NAMES = {
    r"^input_proj\.proj\.0": "stem",
    r"^output_proj\.proj\.0": "head",
    r"^encoderlayer_(\d)\.blocks": r"encoders.\1",
    r"^decoderlayer_(\d)\.blocks": r"decoders.\1",
    r"^conv\.blocks": "bottleneck",
    r"^dowsample_(\d)\.conv\.0": r"downs.\1",
    r"^upsample_(\d)\.deconv\.0": r"ups.\1",
    r"modulator\.weight": "attention.modulator",
    r"attn\.qkv\.to_q\.": "attention.query.",
    r"attn\.qkv\.to_kv\.": "attention.key_value.",
    r"attn\.proj": "attention.out",
    r"attn\.relative_position_bias_table": "attention.position_bias",
    r"mlp\.(linear1\.0|fc1)": "feed_forward.expand",
    r"mlp\.dwconv\.0": "feed_forward.local",
    r"mlp\.(linear2\.0|fc2)": "feed_forward.reduce",
}


def _renamed(name: str) -> str:
    for pattern, replacement in _UFORMER_NAMES.items():
        name = re.sub(pattern, replacement, name)
    return name


def _shapes(tensors: dict[str, Tensor]) -> dict[str, object]:
    return {name: tensor.shape for name, tensor in tensors.items() if not name.startswith("calibrations.")}


def _matched_gates(network: MultiScaleAdditiveUNet, config: MultiScaleConfig, saved: Tensor) -> Tensor:
    """The network's gates, with the saved value for each encoder block that both have."""
    gates = network.gates.detach().clone()
    counts = [len(list(blocks.children())) for blocks in network.encoders]
    for own, theirs in zip(gates.split(counts), saved.split(config.encoders), strict=False):
        own[: len(theirs)] = theirs[: len(own)]
    return gates


def start_from(network: Network, path: Path) -> str:
    """Set the network's weights, and say what was taken."""
    own, header, tensors = network.state_dict(), read_header(path), read_tensors(path)
    if header is None:
        backbone = {_renamed(name): value for name, value in tensors.items() if "relative_position_index" not in name}
        if not isinstance(network, UTDPFC) or _shapes(backbone) != _shapes(own):
            raise ModelError(f"{path}: neither a denoise checkpoint nor a Uformer of this recipe's size")
        network.load_state_dict(backbone, strict=False)
        network.neutralise_sdca()
        return f"starting from the Uformer in {path}, with SDCA as the identity"
    if isinstance(network, MultiScaleAdditiveUNet) and isinstance(header.config, MultiScaleConfig):
        tensors["gates"] = _matched_gates(network, header.config, tensors["gates"])
    fitting = {name: value for name, value in tensors.items() if name in own and own[name].shape == value.shape}
    if 2 * len(fitting) < len(own):
        raise ModelError(f"{path}: its network is not like this recipe's")
    added = {name: 0 * own[name] for name in own.keys() - fitting if _BLOCK_END.fullmatch(name)}
    network.load_state_dict(fitting | added, strict=False)
    return f"starting from {len(fitting)} of {len(own)} tensors in {path}"
