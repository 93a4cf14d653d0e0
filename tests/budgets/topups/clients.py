"""The two stock clients, each pointed at the fakes. Both return the last status and its `Payment-Receipt`."""

import asyncio
import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mpp.client import Mpp
from mpp.methods.stripe import client as stripe_client
from mpp.methods.tempo import TempoAccount
from mpp.methods.tempo import client as tempo_client

from tests.budgets.topups.payments import WALLET

NPM_PACKAGES = ("mppx@0.17.4", "viem@2.58.13")
SCRIPT = Path(__file__).with_name("pay_with_mppx.mjs")


def pay_with_mppx(url, method, cards, *, stripe, tempo, node, packages, folder):
    (folder / "node_modules").symlink_to(packages)
    script = shutil.copy(SCRIPT, folder)
    fakes = {"stripeUrl": stripe.url, "stripeKey": stripe.key, "tempoUrl": tempo.url, "wallet": WALLET}
    task = json.dumps({"payUrl": url, "method": method, "cards": cards, **fakes})
    done = subprocess.run([node, script, task], capture_output=True, text=True, timeout=180, env={"DO_NOT_TRACK": "1"})
    assert done.returncode == 0, done.stderr
    return tuple(json.loads(done.stdout))


def pay_with_pympp(url, method, cards, *, stripe, tempo):
    cards = iter(cards)

    async def create_token(_):
        return stripe.issue_token(next(cards))

    async def pay():
        if method == "stripe":
            payer = stripe_client.charge(create_token=create_token, payment_method="pm_card_visa")
        else:
            payer = tempo_client.charge(account=TempoAccount.from_key(WALLET), rpc_url=tempo.url)
        async with Mpp(methods=[payer]) as client:
            return await client.fetch(url, method="POST", timeout=120)

    with ThreadPoolExecutor() as pool:  # Playwright keeps an event loop running in the main thread.
        answer = pool.submit(asyncio.run, pay()).result()
    return answer.status_code, answer.headers.get("Payment-Receipt")
