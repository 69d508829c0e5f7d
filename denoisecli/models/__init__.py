"""Finding a model: by catalogue name, by path, or on the Hugging Face Hub."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from denoisecli.architectures import Contract
from denoisecli.atomic import file_digest
from denoisecli.checkpoint import Header, read_header
from denoisecli.errors import ModelError
from denoisecli.models.catalogue import Entry, HubFile, load_catalogue

if TYPE_CHECKING:
    from denoisecli.nets import Network

_FOREIGN_TILE = 384


@dataclass(frozen=True, slots=True)
class Model:
    name: str
    path: Path
    digest: str
    contract: Contract
    header: Header | None
    """None for other people's weights."""
    entry: Entry | None = None

    @property
    def tile(self) -> int:
        return self.header.tile if self.header else _FOREIGN_TILE

    @property
    def short_name(self) -> str:
        return self.name if self.entry else self.path.stem

    def network(self) -> "Network":
        if self.header is None:
            from denoisecli.nets.foreign import ForeignNetwork

            return ForeignNetwork(self.path, self.name)
        from denoisecli.nets.storage import load_network

        return load_network(self.path, self.header)


def locate(name: str) -> tuple[Path, str, Entry | None]:
    """A model's file, downloaded if need be, with its verified sha256."""
    catalogue = load_catalogue()
    entry = catalogue.get(name)
    path = entry.path if entry else Path(name).expanduser()
    remote = entry.hub if entry else HubFile.parse(name) if name.startswith("hf://") else None
    if remote and not (path and path.is_file()):
        from denoisecli.models.hub import download

        return *download(remote, entry.sha256 if entry else None), entry
    if not (path and path.is_file()):
        known = f"its file {path} is missing" if entry else f"not a file, nor one of {', '.join(catalogue)}"
        raise ModelError(f"model {name}: {known}")
    digest = file_digest(path)
    if entry and digest != entry.sha256:
        raise ModelError(f"model {name}: {path} does not have the sha256 that the catalogue gives")
    return path, digest, entry


def find_model(name: str) -> Model:
    path, digest, entry = locate(name)
    if header := read_header(path):
        return Model(name, path, digest, header.config.contract, header, entry)
    from denoisecli.nets.foreign import ForeignNetwork

    return Model(name, path, digest, ForeignNetwork(path, name).contract, None, entry)
