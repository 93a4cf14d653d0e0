import pytest
from django.core.checks import run_checks

from egbe_site.operations.server_config import server_config


@pytest.fixture
def config_file(tmp_path, monkeypatch):
    monkeypatch.setenv("EGBE_HOME", str(tmp_path))
    return tmp_path / "server.toml"


def test_without_a_file_nothing_is_allowed(config_file):
    assert not server_config().allows("https://staging.example.com")
    assert server_config().targets == {}


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("https://staging.example.com/answer?x=1", True),
        ("http://STAGING.example.com", True),
        ("https://staging.example.com:443/", True),
        ("http://127.0.0.1:9000/", True),
        ("http://[::1]:9000/", True),
        ("https://secure.example.com/", True),
        ("http://secure.example.com/", False),
        ("https://staging.example.com:8443/", False),
        ("http://staging.example.com:0/", False),
        ("http://127.0.0.1/", False),
        ("https://other.staging.example.com/", False),
        ("https://staging.example.com.example.org/", False),
        ("https://staging.example.com@example.org/", False),
        ("https://example.org\\@staging.example.com/", False),
        ("https://example.org/#@staging.example.com", False),
        ("ftp://staging.example.com/", False),
        ("staging.example.com", False),
        ("http://staging.example.com:port/", False),
        ("http://staging.example.com\n/", False),
        ("", False),
    ],
)
def test_only_listed_hosts_and_ports_are_allowed(config_file, url, allowed):
    config_file.write_text(
        'allowedHosts = ["Staging.Example.com", "127.0.0.1:9000", "[::1]:9000", "secure.example.com:443"]'
    )

    assert server_config().allows(url) is allowed


def test_a_file_saved_on_windows_reads_as_a_clean_one(config_file):
    config_file.write_text('[targets."acme/bot/default"]\r\ncommand = ["node", "bot.js"]\r\n', encoding="utf-8-sig")

    assert server_config().targets == {"acme/bot/default": {"command": ["node", "bot.js"]}}


def test_an_edit_counts_without_a_restart(config_file):
    config_file.write_text('allowedHosts = ["a.example.com"]')
    assert server_config().allows("https://a.example.com")

    config_file.write_text('allowedHosts = ["b.example.com"]')
    assert not server_config().allows("https://a.example.com")


@pytest.mark.parametrize(
    ("content", "named"),
    [
        ("allowedHosts = [", "server.toml"),
        ("allowedHost = []", "allowedHosts"),
        ('allowedHosts = ["https://a.example.com"]', "no scheme"),
        ('allowedHosts = ["*.example.com"]', "wildcard"),
        ('allowedHosts = ["a.example.com:70000"]', "host:port"),
    ],
)
def test_a_bad_file_fails_the_system_check_with_a_hint(config_file, content, named):
    config_file.write_text(content)

    [error] = [message for message in run_checks() if message.id == "operations.E001"]

    assert named in error.msg
    assert str(config_file) in error.hint
