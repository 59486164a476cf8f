import shutil
import subprocess
import sys
from pathlib import Path

import core


def test_no_kernel_uses_finite_math_flags():
    """Numba shares helpers between kernels, so one `nnan` flag removes the imputers' NaN tests."""
    sources = Path(core.__file__).parent.rglob("*.py")
    unsafe_flags = ("fastmath=True", '"nnan"', '"ninf"', '"fast"')
    assert [
        path.name for path in sources if any(flag in path.read_text("utf-8") for flag in unsafe_flags)
    ] == []


KERNEL_TEMPLATE = """
from numba import njit
import core.numerics.typing
{imports}

@njit(cache=True)
def {name}():
    return {expression}
"""


def test_a_cached_kernel_is_recompiled_after_its_callee_or_the_version_changes(tmp_path):
    package = tmp_path / "core"
    (package / "numerics").mkdir(parents=True)
    for name in ("__init__.py", "numerics/typing.py", "numerics/kernel_cache.py"):
        shutil.copy(Path(core.__file__).parent / name, package / name)
    (package / "caller.py").write_text(
        KERNEL_TEMPLATE.format(imports="from core.callee import inner", name="outer", expression="inner()")
    )
    (tmp_path / "spectrasift-0.dist-info").mkdir()

    def get_value_and_cache_hits(callee_value, version):
        (package / "callee.py").write_text(
            KERNEL_TEMPLATE.format(imports="", name="inner", expression=callee_value)
        )
        (tmp_path / "spectrasift-0.dist-info" / "METADATA").write_text(
            f"Name: spectrasift\nVersion: {version}\n"
        )
        script = "from core.caller import outer; print(outer(), outer.stats.cache_hits.total())"
        return subprocess.check_output([sys.executable, "-Bc", script], cwd=tmp_path, text=True).strip()

    assert get_value_and_cache_hits(1, "1.0") == "1 0"
    assert get_value_and_cache_hits(1, "1.0") == "1 1"
    assert get_value_and_cache_hits(2, "1.0") == "2 0"
    assert get_value_and_cache_hits(2, "1.1") == "2 0"


def test_every_cached_kernel_imports_the_module_that_registers_the_cache_locators():
    sources = {path: path.read_text("utf-8") for path in Path(core.__file__).parent.rglob("*.py")}
    kernels = {name: source for name, source in sources.items() if "cache=True" in source}
    assert (
        kernels
        and [name for name, source in kernels.items() if "from core.numerics.typing" not in source] == []
    )
