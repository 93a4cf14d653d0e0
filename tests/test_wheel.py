"""The product as a user installs it: with no development tools, and no checkout in reach."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.cli import run_egbe

CHECKOUT = Path(__file__).parent.parent


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *args], check=True)


def find_python(version):
    """Each is tried, because a version manager's shim is on PATH whether or not it works."""
    name = f"python{version}"
    for python in (Path(sys.executable).with_name(name), CHECKOUT / ".venv" / name / "bin" / name, name):
        if (found := shutil.which(python)) and subprocess.run([found, "-c", ""], capture_output=True).returncode == 0:
            return found
    pytest.skip(f"{name} is not installed. Put it on PATH, or install micromamba and run `make test`.")


@pytest.fixture
def source(tmp_path):
    """No more of the checkout than .dockerignore lets the image be built from."""
    folder = tmp_path / "source"
    folder.mkdir()
    for name in re.findall(r"^!(.+)", (CHECKOUT / ".dockerignore").read_text(), re.MULTILINE):
        if (CHECKOUT / name).is_dir():
            shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
        else:
            shutil.copy(CHECKOUT / name, folder)
    return folder


def wheel(source):
    uv("build", "--wheel", "--python", sys.executable, "--out-dir", source.parent, source)
    return next(source.parent.glob("*.whl")).as_uri()


def git_url(source):
    git = ["git", "-C", source, "-c", "user.name=CI", "-c", "user.email=ci@example.com", "-c", "commit.gpgsign=false"]
    for command in ("init --quiet", "add .", "commit --quiet --message source"):
        subprocess.run([*git, *command.split()], check=True)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(("origin", "version", "extras"), [(wheel, "3.11", ""), (git_url, "3.13", "[payments]")])
def test_an_installed_copy_gates_and_serves(source, tmp_path, new_server, origin, version, extras):
    uv("venv", "--python", find_python(version), tmp_path / "venv")
    uv("pip", "install", "--python", tmp_path / "venv", f"egbe-gates{extras} @ {origin(source)}")
    shutil.rmtree(source)
    egbe = tmp_path / "venv/bin/egbe"
    assert (tmp_path / f"venv/lib/python{version}/site-packages/stripe").exists() == bool(extras)

    for command in ("init small", "gate small", "init starter --template egbe-v6", "gate starter"):
        result = run_egbe(*command.split(), program=egbe, cwd=tmp_path)
        assert result.returncode == 0, result.stdout + result.stderr

    server = new_server(command=[egbe], env={"EGBE_WORKER_CONCURRENCY": 2}).start()
    page = server.get("/", follow_redirects=True)
    assert page.status_code == 200
    stylesheet = server.get(re.search(r'href="(/static/[^"]+\.css[^"]*)"', page.text)[1])
    assert stylesheet.status_code == 200
    assert stylesheet.headers["Content-Type"].startswith("text/css")
    assert server.get("/readyz").status_code == 200

    hosted = ["run", "starter", "--hosted", "--candidate", "c1", "--release", "1.0"]
    result = run_egbe(*hosted, program=egbe, cwd=tmp_path, env=server.organization().engineer.env)
    assert result.returncode == 0, result.stdout + result.stderr
