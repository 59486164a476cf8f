"""Galactic SPC."""

import io
import struct

import numpy as np

from core.exceptions import InputError
from core.numerics.units import Quantity, Unit
from core.reading.file_format import FileFormat, Priority, ReadRequest
from core.reading.formats._binary import count_binary_sequences
from core.reading.model import FileContents, Layout, SpectraBlock, Upload
from core.utils.limits import check_size

# The second byte of the file: new little-endian, new big-endian, or old format.
_VERSION_BYTES = (b"\x4b", b"\x4c", b"\x4d")
_LITTLE_ENDIAN_VERSION, _OLD_VERSION = 0x4B, 0x4D
# TSPREC, TMULTI, TRANDM and TXVALS of SPC.H.
_INT16_FLAG, _MULTIFILE_FLAG, _RANDOM_ORDER_FLAG, _X_ARRAY_FLAG = 0x01, 0x04, 0x08, 0x80
# The exponent that marks floating-point values.
_FLOAT_EXPONENT = -128
_OLD_HEADER_SIZE = 224
# By the type codes of SPC.H. Code 10 is log(1/R).
_UNITS: dict[int, Unit] = {1: "cm-1", 2: "um", 3: "nm", 10: "ppm", 13: "cm-1", 14: "eV"}
_QUANTITIES: dict[int, Quantity] = {
    2: "absorbance",
    3: "kubelka-munk",
    4: "intensity",
    10: "absorbance",
    12: "intensity",
    13: "intensity",
    128: "transmittance",
    129: "reflectance",
}


def _is_spc(file: Upload) -> bool:
    return file.data[1:2] in _VERSION_BYTES and count_binary_sequences(file) > 0


def read_spc(request: ReadRequest) -> FileContents | None:
    """Read every spectrum of an SPC file.

    Parameters
    ----------
    request : ReadRequest
        The file and the block to read.

    Returns
    -------
    FileContents or None
        None if the version byte matched by coincidence.

    Raises
    ------
    InputError
        If the file is damaged or contains no spectrum.
    """
    from core.reading.formats._openreadout import UnsupportedVariantError, read_with_openreadout

    try:
        contents = read_with_openreadout(request.file, request.corrections.block)
    except UnsupportedVariantError:
        data = request.file.data
        if data[1] == _OLD_VERSION and not data[0] & _X_ARRAY_FLAG:
            return _read_old_format(data)
        if data[1] == _LITTLE_ENDIAN_VERSION and not data[0] & _RANDOM_ORDER_FLAG:
            return _read_subfiles(data)
        raise
    if contents is not None and contents.layout.format == "SPC":
        for part in contents.parts:
            part.quantity = _parse_type_codes(request.file.data)[1] or part.quantity
    return contents


def _parse_type_codes(data: bytes) -> tuple[Unit, Quantity]:
    offset = 16 if data[1] == _OLD_VERSION else 28
    return _UNITS.get(data[offset], ""), _QUANTITIES.get(data[offset + 1], "")


def _read_subfiles(data: bytes) -> FileContents:
    """Read with spc-io the multi-spectrum variants that openreadout does not implement."""
    from spc_io.low_level.spc_raw import SpcRaw

    from core.reading.formats._openreadout import compute_plane_positions

    file = SpcRaw.from_bytes_io(io.BytesIO(data))
    header = file.main_header
    check_size(spectra=len(file.subs))
    shared_axis = file.xarray
    if shared_axis is None and not header.ftflgs.TXYXYS:
        shared_axis = np.linspace(header.ffirst, header.flast, header.fnpts)
    positions = compute_plane_positions(len(file.subs), header.fwplanes)
    parts = []
    for index, subfile in enumerate(file.subs):
        if not header.ftflgs.TMULTI:
            subfile.header.subexp = header.fexp  # Only a multifile has valid subfile exponents.
        parts.append(
            SpectraBlock(
                np.array([subfile.yarray], dtype=float),
                np.array(shared_axis if subfile.xarray is None else subfile.xarray, dtype=float),
                {"z": [subfile.z]} if header.ftflgs.TMULTI else {},
                *_parse_type_codes(data),
                positions=None if positions is None else positions[index : index + 1],
            )
        )
    return FileContents(parts, Layout("SPC"))


def _read_old_format(data: bytes) -> FileContents:
    """Read the Spectra Calc layout (OSPCHDR in SPC.H), in which the file size gives the subfile count."""
    flags, exponent, point_count, first_x, last_x = struct.unpack_from("<Bxhfff", data)
    point_count, is_multifile = int(point_count), bool(flags & _MULTIFILE_FLAG)
    check_size(points=point_count)
    bit_count = 16 if flags & _INT16_FLAG and exponent != _FLOAT_EXPONENT else 32
    subfile_type = np.dtype(
        {
            "names": ["exponent", "z", "words"],
            "formats": ["i1", "<f4", ("<u2", (point_count, bit_count // 16))],
            "offsets": [1, 4, 32],
        }
    )
    subfile_count, remainder = divmod(len(data) - _OLD_HEADER_SIZE, subfile_type.itemsize)
    # DOS programs pad a file with zeros or with the end-of-file character.
    if subfile_count < 1 or (is_multifile and data[len(data) - remainder :].strip(b"\0\x1a")):
        raise InputError("It is cut short: its last spectrum is incomplete. Copy or export it again.")
    subfiles = np.frombuffer(data, subfile_type, subfile_count if is_multifile else 1, _OLD_HEADER_SIZE)
    check_size(spectra=len(subfiles))
    words = subfiles["words"]
    if exponent == _FLOAT_EXPONENT:
        values = words.copy().view("<f4")[..., 0].astype(float)
    else:
        # The most significant 16-bit word of an integer comes first.
        integers = words[..., ::-1].copy().view(f"<i{bit_count // 8}")[..., 0]
        exponents = subfiles["exponent"].astype(int)[:, None] if is_multifile else exponent
        values = integers * 2.0 ** (exponents - bit_count)
    columns = {"z": subfiles["z"].tolist()} if is_multifile else {}
    axis = np.linspace(first_x, last_x, point_count)
    return FileContents([SpectraBlock(values, axis, columns, *_parse_type_codes(data))], Layout("SPC"))


FORMAT = FileFormat("SPC", _is_spc, read_spc, Priority.HEURISTIC)
