import stat
from concurrent.futures import ThreadPoolExecutor

from egbe_site.home import secret_key


def test_callers_that_start_together_agree_on_one_private_key(tmp_path, monkeypatch):
    monkeypatch.setenv("EGBE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SECRET_KEY", raising=False)

    with ThreadPoolExecutor(16) as pool:
        keys = set(pool.map(lambda _: secret_key(), range(16)))

    [file] = (tmp_path / "home").iterdir()
    assert keys == {file.read_text()}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600


def test_a_key_from_the_environment_is_never_written_down(tmp_path, monkeypatch):
    monkeypatch.setenv("EGBE_HOME", str(tmp_path))
    monkeypatch.setenv("SECRET_KEY", "from the operator")

    assert secret_key() == "from the operator"
    assert not list(tmp_path.iterdir())
