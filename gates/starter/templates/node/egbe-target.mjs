// The target that `egbe gate` starts. Replace the sample triage with a call to your own agent.
import { createInterface } from "node:readline";

const OUTAGE_USERS = 10;
const SECURITY_WORDS = ["breach", "hacked", "leaked"];
const ANSWERS = {
  password: "Choose Forgot password on the sign-in page.",
  invoice: "Your invoices are under Settings, then Billing.",
};

async function decide(name, input) {
  if (name === "triageTicket") return triageTicket(input);
  throw new Error(`Unknown function: ${name}`);
}

function triageTicket({ message, usersAffected }) {
  const text = message.toLowerCase();
  if (SECURITY_WORDS.some((word) => text.includes(word))) {
    return { decision: "page-on-call", report: { rule: "rule:security" } };
  }
  if (usersAffected >= OUTAGE_USERS) {
    return { decision: "page-on-call", report: { rule: "rule:outage" } };
  }
  for (const [topic, reply] of Object.entries(ANSWERS)) {
    if (text.includes(topic)) return { decision: "answer", report: { rule: "rule:known-topic", reply } };
  }
  return { decision: "hand-off", report: { rule: "rule:never-guess" } };
}

// One JSON object a line, in and out. Answers may come in any order, and an error costs only its own case.
createInterface({ input: process.stdin }).on("line", async (line) => {
  const { id, function: name, input } = JSON.parse(line);
  const answer = await decide(name, input).catch((error) => ({ error: String(error) }));
  console.log(JSON.stringify({ id, ...answer }));
});
