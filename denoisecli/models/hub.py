"""The Hugging Face Hub. Its client brings the cache, the token, retries, the progress bar and offline mode."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")

from huggingface_hub import CommitOperationAdd, HfApi, constants, errors, hf_hub_download

from denoisecli.atomic import file_digest
from denoisecli.errors import ModelError, describe
from denoisecli.models import Model
from denoisecli.models.card import card
from denoisecli.models.catalogue import HubFile


@contextmanager
def _explained(subject: object) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the client passes on its HTTP library's errors too
        status = getattr(getattr(error, "response", None), "status_code", None)
        if isinstance(error, errors.GatedRepoError):
            cause = "the repository is gated: accept its terms on the Hub, then log in with `hf auth login`"
        elif isinstance(error, errors.RepositoryNotFoundError):
            cause = "repository not found; if it is private, log in with `hf auth login`"
        elif isinstance(error, errors.RevisionNotFoundError):
            cause = "revision not found in that repository"
        elif isinstance(error, errors.LocalEntryNotFoundError | errors.OfflineModeIsEnabled):
            reason = "offline mode is on" if constants.HF_HUB_OFFLINE else "the Hub cannot be reached (offline?)"
            cause = reason + (", and it is not in the cache" if isinstance(subject, HubFile) else "")
        elif isinstance(error, errors.EntryNotFoundError):
            cause = "file not found in that repository"
        elif status in (401, 403):
            cause = "the Hub refused; log in with `hf auth login`, with a token that has the right"
        else:
            cause = describe(error)
        raise ModelError(f"{subject}: {cause}") from error


def download(remote: HubFile, sha256: str | None) -> tuple[Path, str]:
    """The file in the cache, checked against the catalogue's hash or the Hub's own. A bad copy is fetched again."""
    for again in (False,) if constants.HF_HUB_OFFLINE else (False, True):
        with _explained(remote):
            path = Path(hf_hub_download(remote.repo, remote.file, revision=remote.revision, force_download=again))
        blob = path.resolve().name  # the cache names large files by their sha256
        digest, expected = file_digest(path), sha256 or (blob if re.fullmatch("[0-9a-f]{64}", blob) else None)
        if expected in (None, digest):
            return path, digest
    raise ModelError(f"{remote}: wrong hash: its sha256 is {digest}, not {expected}")


def _entry(model: Model, remote: HubFile) -> str:
    known = {key: getattr(model.entry, key, "") for key in ("purpose", "data", "terms")}

    def assignments(values: dict[str, str | None]) -> list[str]:
        return [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in values.items() if value]

    hub = ", ".join(assignments({"repo": remote.repo, "file": remote.file, "revision": remote.revision}))
    name = model.short_name if re.fullmatch(r"[\w-]+", model.short_name, re.ASCII) else json.dumps(model.short_name)
    return "\n".join([f"[{name}]", f"hub = {{ {hub} }}", *assignments({"sha256": model.digest, **known})])


def upload(models: Sequence[Model], repo: str, public: bool) -> str:
    """Commit the checkpoints and their cards, and give their catalogue entries. A README that exists is kept."""
    files: dict[str, Path | bytes] = {}
    for model in models:
        if model.header is None or f"{model.short_name}.md" in files:
            raise ModelError(f"{model.name}: only denoise's own checkpoints, with different names, can be pushed")
        files |= {f"{model.short_name}.safetensors": model.path, f"{model.short_name}.md": card(model).encode()}
    api = HfApi()
    with _explained(repo):
        repo = api.create_repo(repo, private=not public, exist_ok=True).repo_id
        if not api.file_exists(repo, "README.md"):
            front = "---\nlibrary_name: denoisecli\npipeline_tag: image-to-image\n---\n"
            files["README.md"] = "\n".join([front, *map(card, models)]).encode()
        operations = [CommitOperationAdd(name, content) for name, content in files.items()]
        commit = api.create_commit(repo, operations, commit_message="Add " + ", ".join(m.short_name for m in models))
    return "\n\n".join(_entry(m, HubFile(repo, f"{m.short_name}.safetensors", commit.oid)) for m in models)
