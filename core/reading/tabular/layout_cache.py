"""A cached layout, which skips detection for further files of the same export format."""

import re
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
from pyarrow import csv

from core.numerics.typing import FloatArray
from core.reading.model import FileContents, Upload

_TWO_PAIRS_PATTERN = re.compile(
    rb"^(?:[ \t]*-?\d[\d.,eE+-]*[,;\t ]+-?\d[\d.,eE+-]*[,;\t \r]*\n){2}", re.MULTILINE
)
# Each table puts one number on each line. The decimal-comma table maps points to an invalid character.
_DIALECTS = (bytes.maketrans(b",;\t ", b"\n\n\n\n"), bytes.maketrans(b";\t ,.", b"\n\n\n.?"))
_SINGLE_COLUMN_OPTIONS = {
    "read_options": csv.ReadOptions(column_names=["number"], use_threads=False),
    "convert_options": csv.ConvertOptions(column_types={"number": pa.float64()}, null_values=[]),
}


@dataclass(frozen=True)
class LayoutCache:
    """The detected layout of a text file of (x, y) pairs.

    Attributes
    ----------
    contents : FileContents
        The contents of the file whose layout was detected.
    header_line_count, footer_line_count : int
        The number of lines before and after the pairs.
    dialect : bytes
        The translation table for the separators and the decimal mark.
    signature : bytes
        The header and footer without digits, since dates and serial numbers differ between files.
    """

    contents: FileContents
    header_line_count: int
    footer_line_count: int
    dialect: bytes
    signature: bytes = b""

    @classmethod
    def from_file(cls, file: Upload, contents: FileContents) -> Self | None:
        """Build the cache from a file whose layout has been detected.

        Parameters
        ----------
        file : Upload
            The file.
        contents : FileContents
            The result of layout detection for `file`.

        Returns
        -------
        Self | None
            None unless reading `file` through the cache reproduces the values of `contents`.
        """
        block = contents.parts[0]
        is_plain = contents.layout.format == "text" and not (contents.notices or block.feature_names)
        if not (is_plain and len(contents.parts) == len(block.values) == 1 and not block.columns):
            return None
        if not (start := _TWO_PAIRS_PATTERN.search(file.data)):
            return None
        header_line_count = file.data.count(b"\n", 0, start.start())
        footer_line_count = max(file.data.rstrip().count(b"\n") + 1 - header_line_count - len(block.axis), 0)
        for dialect in _DIALECTS:
            cache = cls(contents, header_line_count, footer_line_count, dialect)
            cache = replace(cache, signature=cache._split_file(file.data)[0])
            reread = cache.read_file(file)
            if reread and np.array_equal(reread.parts[0].values, block.values):
                return cache
        return None

    def read_file(self, file: Upload) -> FileContents | None:
        """Read a file with the cached layout.

        Parameters
        ----------
        file : Upload
            The file to read.

        Returns
        -------
        FileContents | None
            None if the signature or the point count differs, or the axis differs by over 1% of its range.
        """
        signature, body = self._split_file(file.data)
        template = self.contents.parts[0]
        if signature != self.signature or len(numbers := self._parse_numbers(body)) != 2 * len(template.axis):
            return None
        axis, values = numbers.reshape(-1, 2)[:: 1 if numbers[0] < numbers[2] else -1].T
        if not np.abs(axis - template.axis).max() <= 0.01 * (template.axis[-1] - template.axis[0]):
            return None
        block = replace(template, axis=axis.copy(), values=values[None].copy(), file=str(file.path))
        return FileContents([block], self.contents.layout)

    def _split_file(self, data: bytes) -> tuple[bytes, bytes]:
        *header_lines, rest = data.rstrip().split(b"\n", self.header_line_count)
        body, *footer_lines = rest.rsplit(b"\n", self.footer_line_count)
        return b"\n".join(header_lines + footer_lines).translate(None, b"0123456789"), body

    def _parse_numbers(self, body: bytes) -> FloatArray:
        try:
            return csv.read_csv(pa.BufferReader(body.translate(self.dialect)), **_SINGLE_COLUMN_OPTIONS)[
                0
            ].to_numpy()
        except pa.ArrowInvalid:
            return np.empty(0)
