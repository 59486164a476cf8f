import subprocess
import sys
from typing import get_args

from core.numerics.units import UNITS, Unit


def test_table_has_an_entry_for_every_unit():
    assert tuple(UNITS) == get_args(Unit)


def test_import_does_not_load_numpy():
    script = "import sys, core.numerics.units; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"
