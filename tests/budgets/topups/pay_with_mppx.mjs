// Pays with npm's mppx as it comes, and prints the last answer.
import { Mppx, stripe, tempo } from "mppx/client";
import { createClient, http } from "viem";
import { privateKeyToAccount } from "viem/accounts";
import { tempo as chain } from "viem/tempo/chains";

const { payUrl, method, cards, stripeUrl, stripeKey, tempoUrl, wallet } = JSON.parse(process.argv[2]);

async function createToken() {
  const answer = await fetch(`${stripeUrl}/v1/test_helpers/shared_payment/granted_tokens`, {
    method: "POST",
    headers: { Authorization: `Bearer ${stripeKey}` },
    body: new URLSearchParams({ payment_method: cards.shift() }),
  });
  return (await answer.json()).id;
}

const payer =
  method === "stripe"
    ? stripe.charge({ createToken, paymentMethod: "pm_card_visa" })
    : tempo.charge({
        account: privateKeyToAccount(wallet),
        mode: method === "tempo push" ? "push" : "pull",
        getClient: () => createClient({ chain, transport: http(tempoUrl) }),
      });

const answer = await Mppx.create({ methods: [payer], polyfill: false }).fetch(payUrl, { method: "POST" });
console.log(JSON.stringify([answer.status, answer.headers.get("Payment-Receipt")]));
