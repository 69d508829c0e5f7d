"""A model's card, as Markdown."""

import json
from pathlib import Path

from denoisecli.architectures import config_to_table
from denoisecli.models import Model


def card(model: Model) -> str:
    """The catalogue's card if there is one, and what the checkpoint says of itself if not."""
    entry, header = model.entry, model.header
    if entry and entry.card:
        return Path(entry.card).read_text("utf-8")
    facts = {"Purpose": entry.purpose, "Data": entry.data, "Terms": entry.terms} if entry else {}
    lines = [f"- {name}: {value}" for name, value in {**facts, "sha256": model.digest}.items() if value]
    text = "\n".join([f"# {model.short_name}", "", *lines, ""])
    if header is None:
        return text + "\nThese are someone else's weights, which run through spandrel.\n"
    record = {"network": config_to_table(header.config), "tile": header.tile, "training": header.training}
    return text + f"\n```json\n{json.dumps(record, indent=2)}\n```\n"
