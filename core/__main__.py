"""`python -m core` is the `spectrasift` command."""

import sys

from core.cli import main

sys.exit(main())
