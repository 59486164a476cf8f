"""Recognition of units, quantities and column roles in header text."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from core.exceptions import InputError
from core.numerics.units import Quantity, Unit
from core.utils.text import format_list


def _compile_word_pattern(pattern: str) -> re.Pattern[str]:
    """Compile `pattern` to match whole words. Digits and underscores delimit a word, as in "nm_1100"."""
    return re.compile(rf"(?<![a-z])(?:{pattern})(?![a-z])")


_UNIT_PATTERNS: dict[Unit, re.Pattern[str]] = {
    "cm-1": _compile_word_pattern(r"cm ?\^?[({]?[-._]1(?!\d)[)}]?|1 ?/ ?cm|/cm|cm-"),
    "nm": _compile_word_pattern(r"nm|nanomet(er|re)s?"),
    "um": _compile_word_pattern(r"[uμ]m|microns?|micromet(er|re)s?"),
    "eV": _compile_word_pattern(r"ev|electron ?volts?"),
    "ppm": _compile_word_pattern("ppm"),
}
# In order of preference, for exports that give several axes side by side.
_AXIS_PATTERNS: list[tuple[re.Pattern[str], Unit]] = [
    (_compile_word_pattern(r"raman[ _.]?shifts?|shift"), "cm-1"),
    (
        _compile_word_pattern(
            r"wave[ _.]?(numbers?|num|no)|wn|#wave|wellenzahl(en)?|nombres? d.onde|n.mero de onda"
        ),
        "cm-1",
    ),
    (
        _compile_word_pattern(
            r"wave[ _.]?lengths?|wl|wvl|lambda|λ|wellenl.nge|longueur d.onde|longitud de onda"
        ),
        "nm",
    ),
    (_compile_word_pattern(r"wave|frequency|x[ _-]?axis|energy(?= ?[(\[/_] ?ev)"), ""),
    (_compile_word_pattern(r"pixels?|channels?"), "point"),
]
_QUANTITY_PATTERNS: dict[Quantity, re.Pattern[str]] = {
    "kubelka-munk": _compile_word_pattern(r"kubelka(.?munk)?|k-m|k/s|f ?\(r∞?\)|^km$|km units?"),
    "absorbance": _compile_word_pattern(
        r"absorbances?|absorbanz|absorption|extinktion|abs"
        r"|(log(10)?[ _]?\(?1 ?/ ?|- ?log(10)? ?\(?)([rt]|reflect[a-z]*|transmi[a-z]*)"
    ),
    "transmittance": _compile_word_pattern(r"transmittances?|transmission|% ?tr?|t ?[(\[]?%"),
    "reflectance": _compile_word_pattern(r"reflect(ances?|ion)?|tgt\.?/ref|reflexion|% ?r|r ?[(\[]?%"),
    "intensity": _compile_word_pattern(r"intensity|intensities|intens|counts?|cnt|cps|raman|single[ _]beam"),
}
_SAMPLE_REGEX = r"(samples?|spectrum|spectra|specimen|scan|file|object|probe|muestra|.chantillon|amostra)"
_IDENTIFIER_PATTERN = re.compile(
    rf"{_SAMPLE_REGEX}[ _.-]?(name|id|no|nr|num|number|code|#)?|names?|title|(.*[ _.-])?id"
    r"|no|nr|number|#|index|row|unnamed: 0"
)
SAMPLE_NAME_PATTERN = re.compile(rf"{_SAMPLE_REGEX}[ _.-]?(name|id|no|nr|num|number|code|#)?|names?")
LABEL_PATTERN = _compile_word_pattern(
    r"labels?|class(es|e)?|klasse|category|target|species|variety|cultivar|type|origin|group|cluster"
    r"|diagnosis|outcome"
)
REPLICATE_PATTERN = _compile_word_pattern(r"replicates?|rep|specimen|batch|patient|subject")
SUMMARY_PATTERN = re.compile(
    r"(grand )?totals?|sum|summe|mean|average|avg|median|sd|std|st\.? ?dev|min|max|error"
)
BACKGROUND_PATTERN = _compile_word_pattern(r"dark|reference|background|.*\(ref\.?\)")
CALENDAR_PATTERN = _compile_word_pattern(
    r"years?|yr|jahr|ann.e|a.o|vintage|date|datum|months?|weeks?|days?|age"
)
_NUMBERED_HEADER_PATTERN = re.compile(r"(\D*?)((?:^-)?\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(\D*)")
_BAND_HEADER_PATTERN = re.compile(r"^band ?\d+ ?\((.*)\)$")
# In variable names, R encodes -0.25 as X.0.25, and MATLAB encodes 1650.2 as x1650_2.
_R_NEGATIVE_PATTERN = re.compile(r"x\.(\d\d?\.\d+)")
_DECIMAL_UNDERSCORE_PATTERN = re.compile(r"^((?:x|w[nl]|nm|wave[a-z]*)_?\d{3,})_(?=\d+$)")


def normalize_name(name: str) -> str:
    """Normalize a name for comparison.

    Parameters
    ----------
    name : str
        A header or a name.

    Returns
    -------
    str
        The NFKC, case-folded name without surrounding white space or trailing colons and points.
    """
    return unicodedata.normalize("NFKC", name).replace("\N{MINUS SIGN}", "-").casefold().strip().rstrip(":. ")


def find_name(requested_name: str, names: Iterable[str], noun: str) -> str:
    """Find the name that equals `requested_name` after `normalize_name`.

    Parameters
    ----------
    requested_name : str
        The name that the user entered.
    names : Iterable[str]
        The available names.
    noun : str
        The kind of item, for the error message, such as "column".

    Returns
    -------
    str
        The exact match if there is one, otherwise the first match.

    Raises
    ------
    InputError
        If no name matches.
    """
    names = list(names)
    matches = [name for name in names if normalize_name(name) == normalize_name(requested_name)]
    if not matches:
        raise InputError(f"There is no {noun} {requested_name!r}. Choose from {format_list(names, 12)}.")
    return requested_name if requested_name in matches else matches[0]


def is_identifier(name: str) -> bool:
    """Test whether a header denotes sample identifiers.

    Parameters
    ----------
    name : str
        The header.

    Returns
    -------
    bool
        True for headers such as "Sample name" and "ID".
    """
    return bool(_IDENTIFIER_PATTERN.fullmatch(normalize_name(name)))


def is_metadata_name(name: str) -> bool:
    """Test whether a header denotes identifiers, classes or replicates.

    Parameters
    ----------
    name : str
        The header.

    Returns
    -------
    bool
        True for headers such as "ID", "Group code" and "oil_type".
    """
    last_word = re.split(r"[ _.-]", re.sub(r"[ _.-]?(code|no|number)$", "", normalize_name(name)))[-1]
    return is_identifier(name) or bool(
        LABEL_PATTERN.fullmatch(last_word) or REPLICATE_PATTERN.fullmatch(last_word)
    )


@lru_cache(maxsize=1024)
def rank_axis_header(text: str) -> int:
    """Rank a header by the kind of axis that it names.

    Parameters
    ----------
    text : str
        The header.

    Returns
    -------
    int
        0 if it names no axis; highest for a Raman shift.
    """
    text = normalize_name(text)
    for index, (pattern, _) in enumerate(_AXIS_PATTERNS):
        if pattern.search(text):
            return len(_AXIS_PATTERNS) - index
    return 2 if any(symbol.fullmatch(text.strip("x()[] ")) for symbol in _UNIT_PATTERNS.values()) else 0


@lru_cache(maxsize=1024)
def parse_unit(text: str) -> Unit:
    """Parse the axis unit from a unit symbol or, failing that, from an axis name.

    Parameters
    ----------
    text : str
        A header or a description.

    Returns
    -------
    Unit
        The unit, or "" if none is named.
    """
    text = normalize_name(text)
    implied_units: Iterable[Unit] = (unit for pattern, unit in _AXIS_PATTERNS if pattern.search(text))
    return _find_matching_key(_UNIT_PATTERNS, text) or next(iter(implied_units), "")


@lru_cache(maxsize=1024)
def parse_quantity(text: str) -> Quantity:
    """Parse the measured quantity.

    Parameters
    ----------
    text : str
        A header or a description.

    Returns
    -------
    Quantity
        The quantity, or "" if none is named.
    """
    return _find_matching_key(_QUANTITY_PATTERNS, normalize_name(text)) or ""


def _find_matching_key[Key: str](patterns: Mapping[Key, re.Pattern[str]], text: str) -> Key | None:
    return next((key for key, pattern in patterns.items() if pattern.search(text)), None)


def parse_numbered_header(header: str) -> tuple[float, str] | None:
    """Split a header such as "X1650.2" or "1650 cm-1" into its number and its affix.

    Parameters
    ----------
    header : str
        The header.

    Returns
    -------
    tuple[float, str] | None
        None unless the header contains exactly one number.
    """
    text = _UNIT_PATTERNS["cm-1"].sub(
        "/cm", _BAND_HEADER_PATTERN.sub(r"\1", normalize_name(header).lstrip("'"))
    )
    if match := _R_NEGATIVE_PATTERN.fullmatch(text):
        return -float(match[1]), "x"
    match = _NUMBERED_HEADER_PATTERN.fullmatch(
        _DECIMAL_UNDERSCORE_PATTERN.sub(r"\1.", text) if "_" in text else text
    )
    return match and (float(match[2].replace(",", ".")), f"{match[1]} {match[3]}".strip(" _"))
