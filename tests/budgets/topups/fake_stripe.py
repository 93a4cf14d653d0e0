"""Stripe's PaymentIntents, with shared payment tokens and idempotency keys.

A key's first result is replayed for 24 hours, a 500 too. A request that is refused before it runs (401, 429, an invalid
parameter) saves nothing. A key in use is a 409, and one that comes with other parameters a 400.
"""

import secrets
import time
from copy import deepcopy
from threading import Lock
from urllib.parse import parse_qsl, urlsplit

from tests.budgets.topups.loopback import HangUp, Loopback

KEY = "sk_test_loopback"
DAY = 24 * 60 * 60
TOKEN = "shared_payment_granted_token"
HASH = "payment_method_options[crypto][transaction_verification_options][transaction_hash]"
STATUS_OF_CARD = {
    "visa": "succeeded",
    "declined": "requires_payment_method",
    "3ds": "requires_action",
    "slow": "processing",
}


def error(status, kind="invalid_request_error", **details):
    return status, {"error": {"type": kind, "message": "The request failed.", **details}}


class FakeStripe(Loopback):
    """`faults` holds what goes wrong with the next creations, in turn. `meanwhile()` runs before each one's reply."""

    def __init__(self):
        super().__init__()
        self.intents, self.creations, self.faults, self.headers_seen = {}, [], [], []
        self.key, self.has_machine_payments, self.can_cancel, self.is_down = KEY, True, True, False
        self.meanwhile = lambda: None
        self._tokens, self._results, self._running, self._lock = {}, {}, set(), Lock()

    @property
    def charges(self):
        """The cents of each card payment that went through."""
        return [each["amount"] for each in self.intents.values() if each["status"] == "succeeded" and not each["hash"]]

    @property
    def recorded_transfers(self):
        return [(each["hash"], each["amount"]) for each in self.intents.values() if each["hash"]]

    def issue_token(self, card="visa"):
        token = f"spt_{secrets.token_hex(12)}"
        self._tokens[token] = card
        return token

    def finish_processing(self, status="succeeded"):
        [intent] = [each for each in self.intents.values() if each["status"] == "processing"]
        intent["status"] = status

    def add_other_sales(self, count):
        for _ in range(count):
            self._new_intent({"amount": "1"}, "canceled")

    def answer(self, method, path, headers, body):
        url = urlsplit(path)
        params = dict(parse_qsl(body or url.query))
        self.headers_seen.append(dict(headers))
        if self.is_down:
            raise HangUp
        if headers["Authorization"] != f"Bearer {self.key}":
            return error(401, message="Invalid API Key provided")
        match method, url.path.split("/")[1:]:
            case "POST", ["v1", "test_helpers", "shared_payment", "granted_tokens"]:
                return 200, {"id": self.issue_token(params["payment_method"])}
            case "POST", ["v1", "payment_intents"]:
                return self._create(headers["Idempotency-Key"], params)
            case "GET", ["v1", "payment_intents"]:
                return 200, self._list(params)
            case "GET", ["v1", "payment_intents", name]:
                return 200, self.intents[name]
            case "POST", ["v1", "payment_intents", name, "cancel"] if self.can_cancel:
                self.intents[name]["status"] = "canceled"
                return 200, self.intents[name]
        return error(500, "api_error")

    def _create(self, key, params):
        with self._lock:
            self.creations.append(key)
            fault = self.faults.pop(0) if self.faults else None
            if fault == "request lost":
                raise HangUp
            if answer := self._without_running(key, params, fault):
                return answer
            answer = error(500, "api_error") if fault == "500" else self._confirm(params)
            if fault == "500 after charging":
                answer = error(500, "api_error")
            self._results[key] = time.time(), params, deepcopy(answer)
            self._running.add(key)
        self.meanwhile()
        self._running.remove(key)
        if fault == "reply lost":
            raise HangUp
        return answer

    def _without_running(self, key, params, fault):
        saved_at, saved_params, saved = self._results.get(key, (0, None, None))
        if fault == "429":
            return error(429, code="rate_limit")
        if key in self._running:
            return error(409, code="idempotency_key_in_use")
        if time.time() - saved_at < DAY:
            return saved if params == saved_params else error(400, "idempotency_error")
        if TOKEN in params and not self.has_machine_payments:
            return error(400, code="parameter_unknown", param=TOKEN)
        if TOKEN in params and params[TOKEN] not in self._tokens:
            return error(400, code="resource_missing", param=TOKEN, message=f"No such token: '{params[TOKEN]}'")
        return None

    def _confirm(self, params):
        """A token stays usable, so that nothing but the server under test stands in the way of a second charge."""
        assert (params["confirm"], params["currency"]) == ("true", "usd")
        intent = self._new_intent(params, STATUS_OF_CARD[self._tokens[params[TOKEN]] if TOKEN in params else "visa"])
        if intent["status"] == "requires_payment_method":
            return error(402, "card_error", code="card_declined", payment_intent=intent)
        return 200, intent

    def _new_intent(self, params, status):
        intent = {
            "id": f"pi_{secrets.token_hex(12)}",
            "object": "payment_intent",
            "amount": int(params["amount"]),
            "created": int(time.time()),
            "status": status,
            "metadata": {name[9:-1]: value for name, value in params.items() if name.startswith("metadata[")},
            "hash": params.get(HASH),
        }
        self.intents[intent["id"]] = intent
        return intent

    def _list(self, params):
        first, last, limit = (int(params[name]) for name in ("created[gte]", "created[lte]", "limit"))
        found = [each for each in reversed(self.intents.values()) if first <= each["created"] <= last]
        if after := params.get("starting_after"):
            found = found[found.index(self.intents[after]) + 1 :]
        return {"object": "list", "url": "/v1/payment_intents", "data": found[:limit], "has_more": len(found) > limit}
