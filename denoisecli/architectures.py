"""Each network's settings and size constraints, as data that needs no torch."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from denoisecli.records import parse

Guide = Literal["none", "sigma", "profile"]
"""What a network is told about the noise: nothing, σ, or a profile measured on the image."""


@dataclass(frozen=True, slots=True)
class Contract:
    """What a network expects of its caller."""

    channels: int
    step: int = 1
    """Sides must be multiples of this."""
    radius: int | None = None
    """How far an output pixel sees. None: the whole tile."""
    guide: Guide = "none"
    noise_units: bool = False
    """The network divides by the noise level, so it is at home at any brightness and contrast."""


def _require(holds: bool, rule: str) -> None:
    if not holds:
        raise ValueError(rule)


@dataclass(frozen=True, slots=True)
class FlatConfig:
    """The Additive U-Net as published; `pseudo` is its pseudo-additive baseline."""

    channels: Literal[1, 3] = 1
    width: int = 64
    kernels: tuple[int, ...] = (3, 3, 3)
    pseudo: bool = False

    def __post_init__(self) -> None:
        _require(self.width > 0, "width must be positive")
        _require(bool(self.kernels) and all(k > 0 and k % 2 for k in self.kernels), "kernels must be odd")

    @property
    def contract(self) -> Contract:
        return Contract(self.channels, radius=1 + 4 * sum(k // 2 for k in self.kernels))


@dataclass(frozen=True, slots=True)
class DnCNNConfig:
    channels: Literal[1, 3] = 1
    width: int = 64
    depth: int = 17

    def __post_init__(self) -> None:
        _require(self.width > 0 and self.depth >= 2, "width must be positive and depth at least 2")

    @property
    def contract(self) -> Contract:
        return Contract(self.channels, radius=self.depth)


@dataclass(frozen=True, slots=True)
class MultiScaleConfig:
    """The multi-scale Additive U-Net. Each tuple has one entry per scale, from half size down."""

    channels: Literal[1, 3] = 3
    widths: tuple[int, ...] = (32, 64, 128)
    encoders: tuple[int, ...] = (1, 2, 2)
    decoders: tuple[int, ...] = (1, 1, 1)
    guide: Guide = "sigma"
    clipping: bool = False
    """The stem is also told which samples lie exactly at black or white, where their noise was cut off."""

    def __post_init__(self) -> None:
        _require(
            len(self.widths) == len(self.encoders) == len(self.decoders) >= 2,
            "widths, encoders and decoders need one entry for each of at least two scales",
        )
        _require(min(self.widths + self.encoders) > 0, "widths and encoders must be positive")

    @property
    def contract(self) -> Contract:
        step = 2 ** len(self.widths)
        pairs = enumerate(zip(self.encoders, self.decoders, strict=True), 1)
        blocks = sum(2 * (encoders + decoders) * 2**scale for scale, (encoders, decoders) in pairs)
        radius = 2 + blocks + 2 + step - 1  # stem, blocks, head, and the place within the coarsest cell
        return Contract(self.channels, step, radius, self.guide, noise_units=self.guide != "none")


@dataclass(frozen=True, slots=True)
class UTDPFCConfig:
    """UT-DPFC. The defaults are the paper's network."""

    channels: Literal[1, 3] = 3
    width: int = 32
    depths: tuple[int, ...] = (1, 2, 8, 8, 2, 8, 8, 2, 1)
    """Blocks in the four encoder stages, the bottleneck and the four decoder stages."""
    head_width: int = 32
    window: int = 8
    feed_forward: Literal["leff", "ffn"] = "leff"
    expansion: int = 4
    modulator: bool = True
    shift_bottleneck: bool = True
    sdca: tuple[int, ...] = (8, 4, 2)
    """Decoder scales that have SDCA, as divisors of the image's side."""
    pools: tuple[int, ...] = (2, 3, 5, 6)
    """Region sizes of MSRC. Empty turns it off."""
    pixels: Literal["mrpc", "conv", "off"] = "mrpc"
    reduction: int = 2

    def __post_init__(self) -> None:
        _require(len(self.depths) == 9, "depths needs nine entries")
        sizes = (self.width, self.head_width, self.window, self.expansion, self.reduction, *self.pools)
        _require(min(sizes) > 0, "sizes must be positive")
        _require(self.width % self.head_width == 0, "width must be a multiple of head_width")
        _require(self.width % self.reduction == 0, "width must be a multiple of reduction")
        _require(set(self.sdca) <= {1, 2, 4, 8}, "sdca scales are 1, 2, 4 or 8")
        _require(not self.sdca or bool(self.pools) or self.pixels != "off", "SDCA needs some candidates")

    @property
    def contract(self) -> Contract:
        return Contract(self.channels, step=self.window * 16)


NetConfig = FlatConfig | DnCNNConfig | MultiScaleConfig | UTDPFCConfig

KINDS: dict[str, type[NetConfig]] = {
    "addunet-flat": FlatConfig,
    "addunet-multiscale": MultiScaleConfig,
    "dncnn": DnCNNConfig,
    "utdpfc": UTDPFCConfig,
}


def config_from_table(table: dict[str, Any]) -> NetConfig:
    settings = dict(table)
    kind = settings.pop("kind", None)
    _require(kind in KINDS, f"the network's kind is {kind!r}, not one of {', '.join(KINDS)}")
    return parse(KINDS[kind], settings)  # type: ignore[return-value]


def config_to_table(config: NetConfig) -> dict[str, Any]:
    kind = next(name for name, cls in KINDS.items() if isinstance(config, cls))
    return {"kind": kind, **asdict(config)}
