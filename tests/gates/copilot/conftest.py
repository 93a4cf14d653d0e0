import json

import pytest

from budgets.providers.ledger_checks import CHECKS
from gates.copilot import api, tasks
from gates.copilot.models import Reply
from tests.support.provider import MODEL, make_card, set_budget


class Chat:
    """One member's thread, through the API. This process does the worker's part."""

    def __init__(self, client):
        self.client = client
        self.path = f"/api/copilot/threads/{client.post('/api/copilot/threads', {}, format='json').json()['id']}"

    def act(self, **body):
        return self.client.post(f"{self.path}/actions", json.dumps(body), content_type="application/json")

    def preview(self, message):
        return self.act(message=message, preview=True).json()["costEstimate"]

    def send(self, message="Why?"):
        bound = self.preview(message)["providerCostUpperBoundUsd"]
        assert self.act(message=message, maxProviderCostUsd=bound).status_code == 202
        return bound

    def ask(self, message="Why?"):
        bound = self.send(message)
        self.work()
        return self.act(message=message, maxProviderCostUsd=bound).json()

    def work(self):
        for reply in Reply.objects.active():
            tasks.answer(reply.pk)

    def read(self):
        return self.client.get(self.path).json()


@pytest.fixture
def choose(admin):
    def choose(provider="main", **limits):
        answer = admin.api.put("/api/copilot/settings", {"provider": provider, "model": MODEL, **limits}, format="json")
        assert answer.status_code == 200, answer.content

    return choose


@pytest.fixture
def model(hosted, deployment, fake_provider, admin, choose, monkeypatch):
    """The copilot's provider, priced in both formats, with $100 a day. The ledger must add up afterwards."""
    monkeypatch.setattr(api, "WAIT_SECONDS", 0)
    hosted.configure(deployment.table("acme") + fake_provider.toml() + fake_provider.toml("claude", "anthropic"))
    make_card(admin, "main")
    make_card(admin, "claude")
    set_budget(admin, 100)
    choose()
    yield fake_provider
    assert [difference for check in CHECKS for difference in check.differences()] == []


@pytest.fixture
def chat_of(model):
    return Chat


@pytest.fixture
def chat(chat_of, engineer):
    return chat_of(engineer.api)
