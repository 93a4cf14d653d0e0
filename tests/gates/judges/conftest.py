import pytest

from budgets.providers.ledger_checks import CHECKS
from tests.support.judges import PASS, judge_body
from tests.support.provider import make_card, set_budget


@pytest.fixture
def model(transactional_db, hosted, deployment, fake_provider, admin):
    """A priced provider in both formats that says pass, and $1 a day. The ledger must add up afterwards."""
    hosted.configure(deployment.table("acme") + fake_provider.toml() + fake_provider.toml("claude", "anthropic"))
    make_card(admin, "main")
    make_card(admin, "claude")
    set_budget(admin, 1)
    fake_provider.answer = PASS
    yield fake_provider
    assert [difference for check in CHECKS for difference in check.differences()] == []


@pytest.fixture
def save_judge(model, admin):
    def save(**terms):
        answer = admin.api.post("/api/llm-judge/configs", judge_body(**terms), format="json")
        assert answer.status_code == 201, answer.content
        return answer.json()["id"]

    return save
