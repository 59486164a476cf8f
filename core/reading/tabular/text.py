"""Parsing of delimited text into a grid."""

import csv
import io
import logging
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain, islice

import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit

from core.exceptions import InputError
from core.notices import Notice
from core.reading.tabular.cells import NUMBER_LIKE_PATTERN, ThousandsSeparator, infer_thousands_separator
from core.reading.tabular.grid import Grid
from core.reading.tabular.header_keywords import is_identifier, rank_axis_header
from core.reading.tabular.header_lines import align_header_lines
from core.reading.tabular.thousands_separator import resolve_thousands_separator

# In order of precedence for equal scores: "1,5;2,5" is two numbers. A space denotes any white space.
_SEPARATORS = "\t;|, "
# The first line that Excel accepts in a CSV file.
_SEPARATOR_DECLARATION_PATTERN = re.compile(r'^"?sep=."?(?=\n)')
_COMMA_PAIR_PATTERN = re.compile(r"(?m)^ *(-?\d+,\d+), *(-?\d+,\d+(?:[eE][+-]?\d+)?) *$")
_ZEROED_DATA_PATTERN = re.compile(rb"\0{8}(?<=[\d\s.,;eE+-]{16}\0{8})\0*[\s.,;eE+-]*\d")
_BLOCK_CHARACTER_COUNT = 1 << 19
_SAMPLED_LINE_COUNT = 8
_SAMPLED_CHARACTER_COUNT = 400

# Without a handler, the decoder prints a warning to stderr for each file with undecodable bytes.
logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(data: bytes, decimal: str | None) -> tuple[Grid, list[Notice]]:
    """Parse a text file, detecting its encoding, separator and decimal mark.

    Parameters
    ----------
    data : bytes
        The bytes of the file.
    decimal : str | None
        The decimal mark, "." or ",". None infers it.

    Returns
    -------
    tuple[Grid, list[Notice]]
        The cells, and notices of how ambiguous numbers were interpreted.

    Raises
    ------
    InputError
        If the file is empty, is partly overwritten with null bytes, has an unclosed quote, or exceeds the
        size limit.
    """
    if b"\0" in data and (zeroed := _ZEROED_DATA_PATTERN.search(data)):
        line = data.count(b"\n", 0, zeroed.start()) + 1
        raise InputError(
            f"Its data is overwritten with null bytes from line {line:,}. Copy or export it again."
        )
    encoding = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"]).original_encoding
    has_comma_pairs = decimal != "." and _has_comma_pairs(next(_decode_blocks(data, encoding), ""))

    def iterate_blocks() -> Iterator[str]:
        for block in _decode_blocks(data, encoding):
            yield _COMMA_PAIR_PATTERN.sub(r"\1;\2", block) if has_comma_pairs else block

    first_block = next(iterate_blocks(), "")
    first_block = _SEPARATOR_DECLARATION_PATTERN.sub("", first_block[:16]) + first_block[16:]
    lines = _sample_lines(first_block)
    separator = max(
        (mark for mark in _SEPARATORS if mark in first_block),
        key=lambda mark: _score_separator(lines, mark),
        default=",",
    )
    for repair_header in (_remove_header_padding, align_header_lines, _insert_corner_cell):
        first_block = repair_header(first_block, separator)
    max_row_count = _count_max_lines(data, encoding)

    def build_grid(thousands_separator: ThousandsSeparator) -> Grid:
        blocks = chain([first_block], islice(iterate_blocks(), 1, None))
        return Grid.from_cells(
            blocks, partial(_split_block, separator=separator), max_row_count, thousands_separator
        )

    if decimal is not None:
        return build_grid("," if decimal == "." else "."), []
    if thousands_separator := infer_thousands_separator(
        chain.from_iterable(_split_line(line, separator) for line in lines)
    ):
        return build_grid(thousands_separator), []
    return resolve_thousands_separator(
        build_grid, lambda mark: _find_numbers(iterate_blocks(), mark, separator)
    )


def _find_numbers(blocks: Iterable[str], mark: str, separator: str) -> Iterator[str]:
    """Yield the numeric cells that contain `mark`, unsigned. Points are decimal in comma-separated text."""
    if separator == "," and mark == ".":
        return
    delimiter = '"' if separator == "," else f'{separator}"\\s'
    pattern = re.compile(rf"(?<![^{delimiter}])[+-]?(\d+[{mark}]\d[\d.,eE+-]*)(?![^{delimiter}])")
    for block in blocks:
        if mark in block and (separator != "," or '"' in block):
            yield from (match[1] for match in pattern.finditer(block))


def _count_max_lines(data: bytes, encoding: str | None) -> int:
    if b"\r" in data:
        return sum(block.count("\n") + 1 for block in _decode_blocks(data, encoding))
    return sum(1 for _ in io.BytesIO(data))


def _decode_blocks(data: bytes, encoding: str | None) -> Iterator[str]:
    """Yield decoded blocks of whole lines, so that a large file is never in memory twice."""
    stream = io.TextIOWrapper(io.BytesIO(data), encoding, errors="replace")
    while block := stream.read(_BLOCK_CHARACTER_COUNT) + stream.readline():
        if '"' in block and block.count('"') % 2:
            block += stream.readline()  # The rest of a quoted cell with a line break in it.
        if "\0" in block or "\x1a" in block:  # Padding, and the end-of-file mark of DOS.
            block = block.replace("\0", "").replace("\x1a", "")
        yield block.lstrip("\ufeff").removesuffix("\n")


def _sample_lines(block: str) -> list[str]:
    """Return the prefixes of evenly spaced lines, so that a preamble or footer cannot dominate."""
    lines = []
    for start in range(0, len(block), len(block) // _SAMPLED_LINE_COUNT + 1):
        start = block.rfind("\n", 0, start) + 1
        line = block[start : start + _SAMPLED_CHARACTER_COUNT].partition("\n")[0]
        lines.append(line if len(line) < _SAMPLED_CHARACTER_COUNT else re.sub(r"[\d.,]{0,25}$", "", line))
    return lines


def _has_comma_pairs(block: str) -> bool:
    """Return whether commas are both separator and decimal mark, as in "600,5, 0,31" or "600,5,0,07"."""
    if sum(map(bool, map(_COMMA_PAIR_PATTERN.fullmatch, _sample_lines(block)))) <= _SAMPLED_LINE_COUNT / 2:
        return False
    return bool(re.search(r"(?m)^ *-?\d+,\d+, +-?\d+,\d|,0\d+$", block))


def _split_line(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.strip().replace("\t", " ")
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def _score_separator(lines: list[str], separator: str) -> int:
    """Return the weighted count of characters in numeric cells when `lines` are split at `separator`."""
    score = 0
    for line in lines:
        cells = _split_line(line, separator)
        if len(cells) > 1:
            # In a line with tabs, a space is usually part of a cell: "Sample 12", "1650 cm-1".
            weight = 1 if separator == " " and "\t" in line else 4
            score += weight * sum(len(cell) + 1 for cell in cells if NUMBER_LIKE_PATTERN.fullmatch(cell))
    return score


def _remove_header_padding(block: str, separator: str) -> str:
    """Remove the empty cells that align a Renishaw header with the numbers."""
    if "#Wave" not in block[:_SAMPLED_CHARACTER_COUNT]:
        return block
    return re.sub(rf'[{separator}]("")?(?=[{separator}]"?#[A-Z][a-z]*\b(?!/))', "", block, count=5)


def _insert_corner_cell(block: str, separator: str) -> str:
    """Insert the empty first cell that R and aligned text omit from a header above row names."""
    lines = block.split("\n", 3)[:3]
    if len(lines) < 3 or max(map(len, lines)) > csv.field_size_limit():
        return block
    header, *rows = (_split_line(line, separator) for line in lines)
    is_one_cell_short = len(header) > 1 and all(len(row) == len(header) + 1 and row[-1] for row in rows)
    has_row_names = is_one_cell_short and (
        lines[0][0] in '" ' or not NUMBER_LIKE_PATTERN.fullmatch(rows[0][0])
    )
    if has_row_names and not (
        is_identifier(header[0]) or rank_axis_header(header[0]) or header[0].startswith("#")
    ):
        return f'""{separator}{block}'
    return block


def _split_block(block: str, separator: str) -> pa.ListArray:
    """Return the stripped cells of each line."""
    if '"' in block and separator != " ":
        # Remove redundant quotes, so that most files bypass the slower `csv` parser.
        block = re.sub(rf'"(?<![^{separator}\n]")([^"{separator}\n]*)"(?![^{separator}\n])', r"\1", block)
    if '"' in block:
        rows = pa.array(_parse_quoted_rows(block, separator), pa.list_(pa.string()))
    else:
        lines = pa.array(block.split("\n"), pa.string())
        if separator == " ":
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
        rows = pc.split_pattern(lines, separator)
    if " " in block:
        rows = pa.ListArray.from_arrays(rows.offsets, pc.ascii_trim_whitespace(rows.values))
    return rows


def _parse_quoted_rows(block: str, separator: str) -> list[list[str]]:
    if separator == " ":
        block = "\n".join(line.strip() for line in block.replace("\t", " ").split("\n"))
    rows: list[list[str]] = []
    last_line = 0
    reader = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            # A multi-line cell that contains delimited numbers indicates an unclosed quote.
            if reader.line_num > last_line + 1 and any(
                re.search(rf"\n.*\d[{separator}]-?\d", cell) for cell in row
            ):
                raise csv.Error
            rows.append(row)
            last_line = reader.line_num
    except csv.Error as error:
        line = block.split("\n")[last_line]
        raise InputError(f"A quote is never closed in the line {line[:40]!r}. Close or remove it.") from error
    return rows
