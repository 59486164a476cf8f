"""The stored library."""

from typing import Annotated

from core.numerics.typing import FloatArray
from core.persistence.archive import Array
from core.persistence.schema.preprocessing import StoredInput


class StoredLibrary(StoredInput):
    values: Annotated[FloatArray, Array("f", ("library samples", "library points"), allow_missing=True)]
    axis: Annotated[FloatArray, Array("f", ("library points",))]
    positions: Annotated[FloatArray, Array("f", ("library samples", 2))] | None
