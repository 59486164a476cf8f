"""Array types, named for signatures."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from core.numerics.kernel_cache import register_cache_locators

# Every kernel's module imports this one for its signatures, so this runs before any kernel is decorated.
register_cache_locators()

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.signedinteger[Any]]
BoolArray = NDArray[np.bool_]
