"""Repair of the lines above the numbers of a text file, so that header cells align with their columns."""

import re
from itertools import islice

from core.reading.tabular.cells import NUMBER_LIKE_PATTERN
from core.reading.tabular.header_keywords import rank_axis_header

_MAX_HEADER_LINE_COUNT = 200
_SAMPLED_CHARACTER_COUNT = 200
_COMMENT_MARK_PATTERN = re.compile(r" *(?:#+|;+|%+|!+|//+|\*+) +")
_LINE_PATTERN = re.compile(r".*\n|.+")
_SPACE_BEFORE_UNIT_PATTERN = re.compile(r"(?<=\S) (?=[(\[])")
_SINGLE_SPACE_PATTERN = re.compile(r"(?<=\S) (?=\S)")
# Does not separate cells. `Grid.get_texts` converts it back to a space.
_JOINER = "\N{NO-BREAK SPACE}"


def align_header_lines(block: str, separator: str) -> str:
    """Remove the comment mark before a header, and keep words that belong together in one cell.

    Parameters
    ----------
    block : str
        The first lines of the file.
    separator : str
        The cell separator. A space denotes any white space.

    Returns
    -------
    str
        `block` with the lines above the first data row repaired.
    """
    lines = []
    for match in islice(_LINE_PATTERN.finditer(block), _MAX_HEADER_LINE_COUNT):
        line = match[0]
        if not _match_comment_mark(line, separator) and _is_data_row(line, separator):
            break
        lines.append(line)
    else:
        return block
    if not lines:
        return block
    cell_count = len(_split_cells(line, separator))
    last_index = max((index for index, line in enumerate(lines) if line.strip()), default=0)
    repaired = [
        _align_line(line.removesuffix("\n"), separator, cell_count, is_last=index == last_index) + "\n"
        for index, line in enumerate(lines)
    ]
    return block if repaired == lines else "".join(repaired) + block[sum(map(len, lines)) :]


def _match_comment_mark(line: str, separator: str) -> re.Match[str] | None:
    match = _COMMENT_MARK_PATTERN.match(line)
    return match if match and match[0].strip()[0] != separator else None


def _split_cells(line: str, separator: str) -> list[str]:
    return re.findall(r'"[^"]*"|[^ \t\n]+', line) if separator == " " else line.split(separator)


def _is_data_row(line: str, separator: str) -> bool:
    cells = _split_cells(line[:_SAMPLED_CHARACTER_COUNT], separator)
    number_count = sum(bool(NUMBER_LIKE_PATTERN.fullmatch(cell.strip(' "\n'))) for cell in cells)
    return number_count > len(cells) / 2 or (separator != " " and number_count > 1)


def _align_line(line: str, separator: str, cell_count: int, *, is_last: bool) -> str:
    """Return `line` with `cell_count` cells if it is a header, or as one cell if it is a title."""
    line = line.replace(_JOINER, " ") if len(_split_cells(line, separator)) < cell_count else line
    mark = _match_comment_mark(line, separator)
    text = line[mark.end() :] if mark else line
    candidates = [text]
    if separator == " ":
        candidates += [
            pattern.sub(_JOINER, text) for pattern in (_SPACE_BEFORE_UNIT_PATTERN, _SINGLE_SPACE_PATTERN)
        ]
    if not mark or cell_count > 2 or rank_axis_header(text):
        for candidate in candidates:
            if len(_split_cells(candidate, separator)) == cell_count:
                return candidate
    word_count = len(_split_cells(line, separator))
    # In the last line, the mark can be the title of the first column.
    is_sample = all(map(NUMBER_LIKE_PATTERN.fullmatch, line.split()[-2:]))
    is_title = (word_count > cell_count and not is_sample) or (
        mark and not (is_last and word_count == cell_count)
    )
    return _JOINER.join(line.replace('"', "").split()) if separator == " " and is_title else line
