"""The product as a user installs it: built into a wheel, with no development tools and no checkout in reach."""

import re
import subprocess
import sys
from pathlib import Path

from tests.support.cli import run_egbe

CHECKOUT = Path(__file__).parent.parent


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *args], check=True)


def test_the_installed_wheel_gates_and_serves(tmp_path, new_server):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, CHECKOUT)
    uv("venv", "--python", sys.executable, tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", *tmp_path.glob("*.whl"))
    egbe = tmp_path / "venv/bin/egbe"

    for command in ("init small", "gate small", "init starter --template egbe-v6", "gate starter"):
        result = run_egbe(*command.split(), program=egbe, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr

    server = new_server(command=[egbe]).start()
    page = server.get("/", follow_redirects=True)
    assert page.status_code == 200
    stylesheet = server.get(re.search(r'href="(/static/[^"]+\.css[^"]*)"', page.text)[1])
    assert stylesheet.status_code == 200
    assert stylesheet.headers["Content-Type"].startswith("text/css")
    assert server.get("/readyz").status_code == 200
