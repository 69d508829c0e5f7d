"""The pixels of a TIFF page, decoded only as far as they are asked for."""

from typing import Any

import numpy as np

from denoisecli.images.picture import cut_short


class PageRows:
    """Rows of one page. `shift` moves on to a later frame of a stack that has a directory only for its first."""

    def __init__(self, page: Any, shift: int = 0) -> None:
        self.page, self.shift = page, shift
        self.planes, _, height, width, interleaved = page.shaped
        self.shape, self.dtype = (height, width, self.planes * interleaved), np.dtype(page.dtype)
        self.depth = page.tilelength or min(page.rowsperstrip, height)
        self._decoded: dict[int, np.ndarray] = {}
        ends = (start + count for start, count in zip(page.dataoffsets, page.databytecounts, strict=True))
        if shift + max(ends) > page.parent.filehandle.size:
            raise cut_short()
        self._down, self._across = -(-height // self.depth), -(-width // (page.tilewidth or width))
        if not page.is_final and len(page.dataoffsets) < self.planes * self._down * self._across:
            raise cut_short()
        if page.is_final and page.dataoffsets[0] + shift + page.nbytes > page.parent.filehandle.size:
            raise cut_short()

    def _bytes(self, start: int, count: int) -> bytes:
        file = self.page.parent.filehandle
        file.seek(start + self.shift)
        return file.read(count)

    def _plain(self, top: int, bottom: int) -> np.ndarray:
        height, width, samples = self.shape
        line = width * samples // self.planes * self.dtype.itemsize
        starts = (self.page.dataoffsets[0] + (plane * height + top) * line for plane in range(self.planes))
        stored = self.dtype.newbyteorder(self.page.parent.byteorder)
        planes = [np.frombuffer(self._bytes(start, (bottom - top) * line), stored) for start in starts]
        return np.concatenate([plane.reshape(bottom - top, width, -1) for plane in planes], 2, dtype=self.dtype)

    def _strip(self, number: int) -> np.ndarray:
        """A strip, or a row of tiles, with every plane."""
        page, (height, width, samples) = self.page, self.shape
        strip = np.full((min(self.depth, height - number * self.depth), width, samples), page.nodata, self.dtype)
        for plane, column in np.ndindex(self.planes, self._across):
            index = (plane * self._down + number) * self._across + column
            if data := self._bytes(page.dataoffsets[index], page.databytecounts[index]):
                piece, (_, _, _, left, _), _ = page.decode(data, index, jpegtables=page.jpegtables)
                piece = piece[0, : len(strip), : width - left]
                strip[:, left : left + piece.shape[1], plane : plane + piece.shape[2]] = piece
        return strip

    def __getitem__(self, rows: slice) -> np.ndarray:
        top, bottom, _ = rows.indices(self.shape[0])
        if self.page.is_final:
            return self._plain(top, bottom)
        numbers = range(top // self.depth, -(-bottom // self.depth))
        strips = {
            number: self._decoded[number] if number in self._decoded else self._strip(number) for number in numbers
        }
        self._decoded = strips
        if (previous := vars(self.page.parent).get("last_rows", self)) is not self:
            previous._decoded = {}  # one page of a stack keeps its strips, so memory does not grow with the frames
        self.page.parent.last_rows = self
        return np.concatenate([s[max(0, top - n * self.depth) : bottom - n * self.depth] for n, s in strips.items()])
