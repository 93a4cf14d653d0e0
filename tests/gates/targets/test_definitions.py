import pytest
from pydantic import ValidationError

from gates.targets.definitions import TargetDefinition


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        ({"command": ["node", "agent.mjs"], "timeoutSeconds": 0.5}, "command"),
        ({"python": "app.agent:Agent.decide", "timeoutSeconds": 5}, "python"),
        ({"url": "http://127.0.0.1:9000/decide", "headersFromEnv": {"Authorization": "TOKEN"}}, "url"),
        ({"urlFromEnv": "PREVIEW_URL"}, "url"),
        ({"builtin": "egbe-v6"}, "builtin"),
    ],
)
def test_a_table_says_its_kind(table, kind):
    assert TargetDefinition.model_validate(table).kind == kind


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "this one has none"),
        ({"url": "http://example.com", "urlFromEnv": "URL"}, "has url and urlFromEnv"),
        ({"command": "node agent.mjs"}, "No shell is used"),
        ({"command": []}, "Name the program"),
        ({"command": ["a\0"]}, "NUL"),
        ({"python": "agent.py:decide"}, "module:callable"),
        ({"python": "agent"}, "module:callable"),
        ({"url": "example.com/decide"}, "http or https"),
        ({"url": "http://example.com:port"}, "http or https"),
        ({"urlFromEnv": "https://example.com"}, "not its value"),
        ({"urlFromEnv": "URL", "headersFromEnv": {"Two words": "TOKEN"}}, "not a header name"),
        ({"python": "a:b", "headersFromEnv": {"Authorization": "TOKEN"}}, "belongs to a url target"),
        ({"builtin": "egbe-v5"}, 'Did you mean "egbe-v6"'),
        ({"python": "a:b", "concurrency": 0}, "concurrency"),
        ({"python": "a:b", "timeoutSeconds": 0}, "timeoutSeconds"),
    ],
)
def test_a_wrong_table_names_the_mend(table, message):
    with pytest.raises(ValidationError, match=message):
        TargetDefinition.model_validate(table)
