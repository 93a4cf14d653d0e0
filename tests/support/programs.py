"""Finds the programs that tests start. Without one its tests skip, except in CI, where any skip is a failure."""

import os
import shutil
from pathlib import Path

import pytest


def find_program(*names, package, also_in=()):
    path = os.pathsep.join([*os.get_exec_path(), *map(str, also_in)])
    for name in names:
        if found := shutil.which(name, path=path):
            return Path(found)
    pytest.skip(f"{names[0]} is not installed. Get it from your package manager: apt install {package}")


@pytest.fixture(scope="session")
def node():
    return find_program("node", package="nodejs")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true" and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"CI skips nothing. {report.longrepr[2]}"
    return report
