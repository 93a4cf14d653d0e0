import shutil

import pytest

from gates.starter import TEMPLATES


@pytest.fixture
def starter(tmp_path):
    """A copy of the egbe-v6 bundle, in the folder where the `egbe` fixture runs."""
    return shutil.copytree(TEMPLATES / "egbe-v6", tmp_path, dirs_exist_ok=True)


@pytest.fixture
def rewrite(starter):
    """Replaces the one place where a file of that copy holds `old`."""

    def replace(name, old, new):
        text = (starter / name).read_text(encoding="utf-8")
        assert text.count(old) == 1, f"{name} must hold {old!r} once"
        (starter / name).write_text(text.replace(old, new), encoding="utf-8")

    return replace
