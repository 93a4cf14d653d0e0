"""The bundles that `egbe init` writes, and the reference policies behind the `egbe-v6` one."""

from pathlib import Path

TEMPLATES = Path(__file__).with_name("templates")
