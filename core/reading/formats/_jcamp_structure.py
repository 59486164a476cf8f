"""The parts of JCAMP-DX that openreadout does not verify: completeness, page attributes and line abscissas.

References: McDonald and Wilks, Appl. Spectrosc. 42, 151 (1988); Davies and Lampen, ibid. 47, 1093 (1993).
"""

import re
from decimal import Decimal

import numpy as np

from core.exceptions import InputError
from core.numerics.typing import FloatArray

type _Records = dict[str, str]

_RECORD = re.compile(r"^[ \t]*##([^=\n]*)=(.*(?:\n(?![ \t]*##).*)*)", re.MULTILINE)
_COMMENT = re.compile(r"\$\$.*")
_BLOCK_START = re.compile(r"^(?=[ \t]*##TITLE\s*=)", re.MULTILINE | re.IGNORECASE)
_PAGE_START = re.compile(r"^(?=[ \t]*##PAGE\s*=)", re.MULTILINE | re.IGNORECASE)
_NTUPLES_END = re.compile(r"##END[ _-]?NTUPLES\s*=", re.IGNORECASE)
_BLOCK_END = re.compile(r"##END\s*=", re.IGNORECASE)
_INCREMENTED_TABLE = re.compile(r"\(\s*(\w+)\s*\+\+\s*\(\s*(\w+)\s*\.\.")
# A plain number, or a compressed one: SQZ (@A-Ia-i), DIF (%J-Rj-r) or DUP (S-Zs). "?" is a missing value.
_TOKEN = re.compile(r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[Ee][+-]\d+)?|[@%A-Za-s][\d.]*|\?")
_DIF_CHARACTERS = "%JKLMNOPQRjklmnopqr"
_DUP_CHARACTERS = "STUVWXYZs"
_DATA_LABELS = {"XYDATA", "XYPOINTS", "PEAKTABLE", "DATATABLE", "PEAKASSIGNMENTS"}
# Some writers of compressed lines give the abscissa of the point before or after the first ordinate.
_MAX_ABSCISSA_ERROR_STEPS = 1.5


def check_completeness(text: str) -> None:
    """Verify that a file without its last `##END=` contains all its blocks, pages and digits.

    Parameters
    ----------
    text : str
        The file.

    Raises
    ------
    InputError
        If the file is truncated.
    """
    blocks = _BLOCK_START.split(text)[1:]
    if len(_BLOCK_END.findall(text)) >= len(blocks):
        return
    first, last = _parse_records(blocks[0]), _parse_records(blocks[-1])
    if "BLOCKS" in first or first.get("DATATYPE", "").upper() == "LINK":
        declared_count = first.get("BLOCKS", "")
        if not declared_count.isdigit() or len(blocks) - 1 < int(declared_count):
            _raise_truncated(f"it ends in block {len(blocks) - 1} of {declared_count or 'an unknown number'}")
    if "NTUPLES" in last and "ENDNTUPLES" not in last:
        _raise_truncated("its pages have no ##END NTUPLES=")
    if "END" not in last and not (_DATA_LABELS & last.keys() and text.endswith("\n")):
        _raise_truncated("its last block is incomplete")


def convert_pages_to_blocks(text: str) -> str:
    """Rewrite each `(X++(Y..Y))` page of an NTUPLES block as a block with its own range and factors.

    Parameters
    ----------
    text : str
        The file.

    Returns
    -------
    str
        An equivalent file. Pages of different variables, such as real and imaginary parts, are unchanged.
    """
    return "".join(map(_convert_block, _BLOCK_START.split(text))) if _NTUPLES_END.search(text) else text


def compute_uneven_axis(text: str, block_index: int, even_axis: FloatArray) -> FloatArray | None:
    """Compute the axis of an `##XYDATA=` block from the abscissas of its lines, if those are uneven.

    Parameters
    ----------
    text : str
        The file.
    block_index : int
        The index of the block, counting every `##TITLE=` from 0.
    even_axis : ndarray of shape (n_points,)
        The axis from `##FIRSTX=` to `##LASTX=`.

    Returns
    -------
    ndarray of shape (n_points,) or None
        Interpolated within each line. None if the abscissas are linear in the point index.

    Raises
    ------
    InputError
        If the abscissas are uneven, and are not monotonic or do not start at `##FIRSTX=`.
    """
    records = _parse_records(_BLOCK_START.split(text)[1:][block_index])
    indices, abscissas, resolution, point_count = _parse_abscissas(records.get("XYDATA", ""))
    if len(indices) < 3 or point_count != len(even_axis):
        return None
    slope, intercept = np.polyfit(indices, abscissas, 1)
    tolerance_steps = 0.25 if len(indices) == point_count else _MAX_ABSCISSA_ERROR_STEPS
    if np.abs(abscissas - slope * indices - intercept).max() <= tolerance_steps * abs(slope) + resolution:
        return None
    abscissas *= float(records.get("XFACTOR") or 1)
    if indices[-1] < point_count - 1:
        indices, abscissas = np.append(indices, point_count - 1), np.append(abscissas, even_axis[-1])
    step = even_axis[1] - even_axis[0]
    if (np.diff(abscissas) * step < 0).any() or abs(abscissas[0] - even_axis[0]) > abs(step):
        raise InputError("The x values of its lines contradict its ##FIRSTX= and ##LASTX=. Export it again.")
    return np.interp(np.arange(point_count), indices, abscissas)


def _raise_truncated(reason: str) -> None:
    raise InputError(f"It is damaged or cut short ({reason}). Copy or export it again.")


def _parse_records(text: str) -> _Records:
    """Return the values by label. Labels ignore case, spaces, hyphens, slashes and underscores."""
    return {
        re.sub(r"[\s/_-]", "", label).upper(): _COMMENT.sub("", value).strip()
        for label, value in _RECORD.findall(text)
    }


def _parse_abscissas(table: str) -> tuple[FloatArray, FloatArray, float, int]:
    """Return each line's first point index and abscissa, the abscissas' resolution, and the point count."""
    indices, abscissas = [], []
    point_count, has_check_value = 0, False
    for line in table.splitlines()[1:]:
        if len(tokens := _TOKEN.findall(line)) < 2 or tokens[0][0] not in "+-.0123456789":
            continue
        # After a line that ends in DIF form, the first ordinate repeats the previous one.
        point_count -= has_check_value
        indices.append(point_count)
        abscissas.append(Decimal(tokens[0]))
        for token in tokens[1:]:
            if token[0] in _DUP_CHARACTERS:
                point_count += int(f"{_DUP_CHARACTERS.index(token[0]) + 1}{token[1:]}") - 1
            else:
                point_count, has_check_value = point_count + 1, token[0] in _DIF_CHARACTERS
    resolution = 10.0 ** min((int(value.as_tuple().exponent) for value in abscissas), default=0)
    return np.array(indices, dtype=float), np.array(abscissas, dtype=float), resolution, point_count


def _convert_block(block: str) -> str:
    body, *tail = _NTUPLES_END.split(block, maxsplit=1)
    header, *pages = map(_parse_records, _PAGE_START.split(body))
    matches = [_INCREMENTED_TABLE.match(page.get("DATATABLE", "")) for page in pages]
    symbol_pairs = {match and match.groups() for match in matches}
    if not tail or len(pages) < 2 or len(symbol_pairs) > 1 or not (symbols := symbol_pairs.pop()):
        return block
    declared_symbols = [symbol.strip() for symbol in header["SYMBOL"].split(",")]
    x_index, y_index = map(declared_symbols.index, symbols)
    converted = "".join(_format_page(header, page, x_index, y_index) for page in pages)
    # The first ##END= closes this block; any others close the enclosing ones.
    return converted + "##END=\n" * (len(_BLOCK_END.findall(tail[0])) - 1)


def _format_page(header: _Records, page: _Records, x_index: int, y_index: int) -> str:
    def get_attribute(label: str, index: int, default: str = "") -> str:
        cells = (records.get(label, "").split(",")[index : index + 1] for records in (page, header))
        return next((cell[0].strip() for cell in cells if cell and cell[0].strip()), default)

    table = page["DATATABLE"]
    indices, abscissas, resolution, point_count = _parse_abscissas(table)
    x_factor = float(get_attribute("FACTOR", x_index, "1"))
    first, last = float(get_attribute("FIRST", x_index)), float(get_attribute("LAST", x_index))
    step = (last - first) / max(point_count - 1, 1)
    errors = np.abs(abscissas * x_factor - first - step * indices) - 0.5 * resolution * abs(x_factor)
    is_shifted = errors[0] > 0.4 * abs(step) or errors.max() > _MAX_ABSCISSA_ERROR_STEPS * abs(step)
    if is_shifted and "FIRST" not in page:
        first = abscissas[0] * x_factor
        if indices[-1] > 0:
            step = (abscissas[-1] * x_factor - first) / indices[-1]
        last = first + step * (point_count - 1)
    records = {
        "TITLE": " ".join(f"{header['TITLE']} {page['PAGE']}".split()),
        "JCAMP-DX": "5.00",
        "DATA TYPE": header.get("DATATYPE", ""),
        "XUNITS": get_attribute("UNITS", x_index),
        "YUNITS": get_attribute("UNITS", y_index) or get_attribute("VARNAME", y_index),
        "XFACTOR": x_factor,
        "YFACTOR": get_attribute("FACTOR", y_index, "1"),
        "FIRSTX": first,
        "LASTX": last,
        "NPOINTS": page.get("NPOINTS") or get_attribute("VARDIM", x_index, str(point_count)),
        "XYDATA": "(X++(Y..Y))\n" + table.partition("\n")[2],
        "END": "",
    }
    return "".join(f"##{label}={value}\n" for label, value in records.items())
