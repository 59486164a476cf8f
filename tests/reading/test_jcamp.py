"""JCAMP-DX compound files, pages and line abscissas."""

import numpy as np
import pytest

from core import InputError
from core.reading import Upload, read

NTUPLES_HEADER = (
    "##TITLE=run\n##JCAMP-DX=5.00\n##DATA TYPE=INFRARED SPECTRUM\n##DATA CLASS=NTUPLES\n"
    "##NTUPLES=INFRARED SPECTRUM\n##VAR_NAME=WAVENUMBER, ABSORBANCE, TIME\n##SYMBOL=X, Y, T\n"
    "##VAR_TYPE=INDEPENDENT, DEPENDENT, PAGE\n##VAR_FORM=AFFN, AFFN, AFFN\n##VAR_DIM=4, 4, 2\n"
    "##UNITS=1/CM, ABSORBANCE, SECONDS\n##FIRST=100, 1, 1\n##LAST=103, 4, 2\n##FACTOR=1, 0.5, 1\n"
)
NTUPLES_FOOTER = "##END NTUPLES=INFRARED SPECTRUM\n##END=\n"
INCREMENTED = "##DATA TABLE=(X++(Y..Y)), XYDATA\n"
PAIRED = "##DATA TABLE=(XY..XY), XYPOINTS\n"


def build_block(title="oil", y_units="ABSORBANCE", lines="1000 1 2\n1004 6 3\n", last_x=1006, point_count=4):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=1/CM\n"
        f"##YUNITS={y_units}\n##XFACTOR=1\n##YFACTOR=1\n##FIRSTX=1000\n##LASTX={last_x}\n"
        f"##NPOINTS={point_count}\n##XYDATA=(X++(Y..Y))\n{lines}##END=\n"
    )


def build_compound(*blocks):
    return (
        f"##TITLE=all\n##JCAMP-DX=5.00\n##DATA TYPE=LINK\n##BLOCKS={len(blocks)}\n{''.join(blocks)}##END=\n"
    )


def read_text(text):
    return read(Upload("a.jdx", text.encode()))


@pytest.mark.parametrize(
    ("first_page", "second_page"),
    [
        (f"{PAIRED}100,2 101,4 102,6 103,8", f"{PAIRED}101,10 102,12 103,14 104,16"),
        (f"{PAIRED}100,2 101,4 102,6 103,8", f"{PAIRED}100.5,9 101.5,11 102,12 103,14 104,16"),
        (f"{INCREMENTED}100 2 4\n102 6 8", f"{INCREMENTED}101 10 12\n103 14 16"),
        (f"{INCREMENTED}100BKT\n102FK", f"{INCREMENTED}101A0K\n102A2KT"),
        (f"{INCREMENTED}100 2 4 6 8", f"##FIRST=101\n##LAST=104\n##FACTOR=1, 1\n{INCREMENTED}101 5 6 7 8"),
    ],
)
def test_each_page_has_its_own_axis(first_page, second_page):
    spectra = read_text(
        f"{NTUPLES_HEADER}##PAGE=T=1\n{first_page}\n##PAGE=T=2\n{second_page}\n{NTUPLES_FOOTER}"
    )
    np.testing.assert_allclose(spectra.values, [spectra.axis - 99, spectra.axis - 96])
    assert (len(spectra.axis) >= 3, spectra.unit, spectra.quantity) == (True, "cm-1", "absorbance")


def test_missing_pages_raise():
    with pytest.raises(InputError, match="cut short"):
        read_text(f"{NTUPLES_HEADER}##PAGE=T=1\n{INCREMENTED}100 2 4 6 8\n")


def test_compound_file_is_complete_or_raises_at_every_length():
    text = build_compound(*(build_block(title, lines="1000 1 2\n1004 6 35\n") for title in "ab"))
    for length in range(text.index("##END"), text.rindex("35\n") + 3):
        with pytest.raises(InputError):
            read_text(text[:length])
    assert read_text(text.removesuffix("##END=\n")).values[:, -1].tolist() == [35, 35]


@pytest.mark.parametrize(
    ("y_units", "expected"),
    [("LOG 1/REFLECTANCE", "absorbance"), ("REFLECTANCE", "reflectance"), ("KUBELKA-MUNK", "kubelka-munk")],
)
def test_quantity_follows_y_units(y_units, expected):
    assert read_text(build_block(y_units=y_units)).quantity == expected


@pytest.mark.parametrize(
    ("title", "y_units", "is_sample"),
    [
        ("dark chocolate", "ABSORBANCE", True),
        ("reference oil", "ABSORBANCE", True),
        ("Dark", "ABSORBANCE", True),
        ("Dark", "COUNTS", False),
        ("Export: reference spectrum", "ABSORBANCE", False),
    ],
)
def test_only_calibration_blocks_are_omitted(title, y_units, is_sample):
    spectra = read_text(build_compound(build_block("a"), build_block("b"), build_block(title, y_units)))
    assert spectra.names == ["a", "b", title][: 2 + is_sample]


@pytest.mark.parametrize("points_per_line", [1, 3])
def test_uneven_line_abscissas_are_used(points_per_line):
    axis = np.round(1e6 / np.linspace(1000, 400, 60), 3)
    lines = "".join(f"{x:.3f}{' 1' * points_per_line}\n" for x in axis[::points_per_line])
    spectra = read_text(build_block(lines=lines, last_x=2500, point_count=60))
    np.testing.assert_allclose(spectra.axis, axis, rtol=2e-3 if points_per_line > 1 else 1e-12)
    assert [notice.code for notice in spectra.notices] == ["uneven_axis"]


def test_rounded_line_abscissas_keep_the_even_axis():
    axis = np.linspace(1000, 1010, 41)
    spectra = read_text(build_block(lines="".join(f"{x:.0f} 1\n" for x in axis), last_x=1010, point_count=41))
    np.testing.assert_allclose(spectra.axis, axis)
