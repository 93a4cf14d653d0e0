"""A real server, with its worker and scheduler."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from playwright.sync_api import expect

from tests.budgets.topups.payments import FIVE_USDC, TOP_UPS, challenges_in, credential, environment, sign_transfer
from tests.support.browser import assert_accessible, sign_in
from tests.support.waiting import wait_until


@pytest.fixture
def env(stripe, tempo):
    return environment(stripe_url=stripe.url, tempo_url=tempo.url) | {"EGBE_WORKER_CONCURRENCY": 2}


def order(admin):
    url = admin.api("POST", TOP_UPS, json={"amountUsd": 5}).json()["payUrl"]
    return url, challenges_in(httpx.post(url, timeout=120))


def pay(url, authorization):
    return httpx.post(url, headers={"Authorization": authorization}, timeout=120)


def balance(admin):
    return admin.api("GET", "/api/costs/result-budget").json()["purchasedResults"]


def test_a_server_killed_between_the_charge_and_the_credit_credits_once_by_itself(
    new_server, backends, env, stripe, tempo
):
    server = new_server(env=backends | env | {"EGBE_LEASE_SECONDS": 2}).start("--only", "web")
    admin = server.organization().admin
    (by_card, card), (by_usdc, usdc) = order(admin), order(admin)
    token = stripe.issue_token()
    stripe.meanwhile = tempo.meanwhile = lambda: server.main.process.wait(timeout=120)

    with ThreadPoolExecutor() as pool:
        transfer = credential(usdc["tempo"], type="transaction", signature=sign_transfer(usdc["tempo"]))
        calls = pool.submit(pay, by_card, credential(card["stripe"], spt=token)), pool.submit(pay, by_usdc, transfer)
        wait_until(lambda: stripe.charges and tempo.transfers)
        server.main.kill()
    assert all(isinstance(call.exception(), httpx.TransportError) for call in calls)
    stripe.meanwhile = tempo.meanwhile = lambda: None

    admin.url = server.start().url
    wait_until(lambda: balance(admin) >= 10_000 and stripe.recorded_transfers, timeout=180)

    assert (stripe.charges, tempo.transfers, balance(admin)) == ([500], [FIVE_USDC], 10_000)
    assert stripe.recorded_transfers == [(*tempo.receipts, 500)]
    assert server.egbe("admin", "check-ledger").returncode == 0

    url, offers = order(admin)
    cards = [credential(offers["stripe"], spt=stripe.issue_token()) for _ in range(20)]
    with ThreadPoolExecutor(20) as pool:  # Across processes this time.
        assert {answer.status_code for answer in pool.map(pay, [url] * 20, cards)} <= {200, 503}
    assert (stripe.charges, balance(admin)) == ([500, 500], 15_000)


def test_an_admin_reconciles_a_settling_top_up_in_the_browser(new_server, env, stripe, page):
    server = new_server(env=env).start("--only", "web")
    organization = server.organization()
    url, offers = order(organization.admin)
    stripe.faults = ["500"]
    assert pay(url, credential(offers["stripe"], spt=stripe.issue_token())).status_code == 503
    assert url.split("/")[-2] not in server.main.output

    sign_in(page, organization.admin)
    page.goto(f"{server.url}/orgs/{organization.slug}/settings/billing")
    assert_accessible(page)
    page.get_by_role("link", name="Reconcile top-up").click()
    page.get_by_label("What happened").select_option("yes")
    page.get_by_label("Reason").fill("found in the dashboard")
    page.get_by_role("button", name="Reconcile").click()
    expect(page.get_by_role("alert")).to_contain_text("give the id of the Stripe PaymentIntent")
    assert_accessible(page)
    page.get_by_label("PaymentIntent").fill("pi_found")
    page.get_by_role("button", name="Reconcile").click()

    expect(page.locator("#top-ups")).to_contain_text("Purchased balance: 5,000 results")
