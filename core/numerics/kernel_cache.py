"""Invalidating Numba's disk cache when any kernel changes.

Numba stamps a cached kernel with the hash of its own file only, although the machine code also contains
the kernels that it calls in other files. The locators here stamp every kernel of this package with one
digest of all kernel files and the package version.
"""

import hashlib
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from numba.core import caching

_PACKAGE_DIRECTORY = Path(__file__).resolve().parents[1]


@cache
def compute_kernel_digest() -> str:
    """Return a digest of the installed version and of every source file that imports Numba."""
    try:
        version = metadata.version("spectrasift")
    except metadata.PackageNotFoundError:
        version = ""
    hasher = hashlib.sha256(version.encode())
    for path in sorted(_PACKAGE_DIRECTORY.rglob("*.py")):
        source = path.read_bytes()
        if b"from numba" in source or b"import numba" in source:
            hasher.update(source)
    return hasher.hexdigest()


class _PackageLocatorMixin:
    """Restricts a Numba cache locator to this package, and replaces its source stamp."""

    def get_source_stamp(self) -> str:
        return compute_kernel_digest()

    @classmethod
    def from_function(cls, py_func: Any, py_file: str) -> Any:
        if not Path(py_file).resolve().is_relative_to(_PACKAGE_DIRECTORY):
            return None
        parent: Any = super()
        return parent.from_function(py_func, py_file)


def register_cache_locators() -> None:
    """Put the package's locators before Numba's. Only kernels that are decorated later are affected."""
    # NUMBA_CACHE_LOCATOR_CLASSES is not used: child processes inherit it, and may be unable to import `core`.
    bases = caching.UserProvidedCacheLocator, caching.InTreeCacheLocator, caching.UserWideCacheLocator
    locators = [type(f"Package{base.__name__}", (_PackageLocatorMixin, base), {}) for base in bases]
    vars(caching.CacheImpl)["_locator_classes"][:0] = locators
