"""Training images, read from folders and held in memory."""

from collections.abc import Sequence
from pathlib import Path

from denoisecli.errors import ImageError
from denoisecli.evaluate import read_still
from denoisecli.folders import images_at
from denoisecli.pairing import pair_up
from denoisecli.train.data import Corpus

_ONE_IN = 20


def load_corpus(clean: Sequence[Path], pairs: tuple[Path, Path] | None) -> Corpus:
    read_pairs = []
    if pairs:
        pairing = pair_up(*pairs)
        if pairing.unpaired:
            raise ImageError(next(iter(pairing.unpaired.values())))
        for pair in pairing.pairs:
            read_pairs.append((read_still(pair.image), read_still(pair.reference)))
            if read_pairs[-1][0].shape != read_pairs[-1][1].shape:
                raise ImageError(f"its size differs from that of {pair.reference}", pair.image)
    return Corpus([read_still(path) for folder in clean for path in images_at(folder).values()], read_pairs)


def split(corpus: Corpus) -> tuple[Corpus, Corpus]:
    """The images to train on, and those set aside. Of fewer than four, none is."""

    def part(items: Sequence, aside: bool) -> list:
        return [item for index, item in enumerate(items) if (index % _ONE_IN == 3) == aside]

    training, set_aside = (Corpus(part(corpus.clean, aside), part(corpus.pairs, aside)) for aside in (False, True))
    return training, set_aside
