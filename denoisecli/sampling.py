"""Choosing a few of many."""

from collections.abc import Sequence
from typing import TypeVar

T = TypeVar("T")


def evenly(items: Sequence[T], most: int) -> list[T]:
    """At most `most` items, evenly spaced from the first to the last."""
    count = min(len(items), most)
    return [items[index * (len(items) - 1) // max(1, count - 1)] for index in range(count)]
