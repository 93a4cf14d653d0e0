"""A Tempo node's JSON-RPC. It decodes the transactions that clients really sign, and logs their TIP-20 transfers."""

import json
import time
from collections import namedtuple

import rlp
from eth_account import Account
from eth_hash.auto import keccak

from tests.budgets.topups.loopback import HangUp, Loopback

CHAIN_ID = 4217
USDC = "0x20c000000000000000000000b9537d11c60e8b50"
RECIPIENT = "0x" + "de" * 20
TRANSFER = keccak(b"Transfer(address,address,uint256)")
TRANSFER_WITH_MEMO = keccak(b"TransferWithMemo(address,address,uint256,bytes32)")

Transfer = namedtuple("Transfer", "token recipient amount")


class Rejected(Exception):
    pass


def as_hex(data):
    return "0x" + data.hex()


class FakeTempo(Loopback):
    """`faults` holds what goes wrong with the next transactions, in turn. `meanwhile()` runs before each reply."""

    def __init__(self):
        super().__init__()
        self.transfers, self.receipts, self.sent, self.faults = [], {}, [], []
        self.chain_id, self.is_down, self.lag = CHAIN_ID, False, 0
        self.meanwhile = lambda: None
        self._block_times = []

    def answer(self, method, path, headers, body):
        if self.is_down:
            return 502, {}
        call = json.loads(body)
        try:
            reply = {"result": self._result(call["method"], *call.get("params", []))}
        except Rejected as rejection:
            reply = {"error": dict(zip(("code", "message"), rejection.args, strict=True))}
        return 200, {"jsonrpc": "2.0", "id": call["id"], **reply}

    def include(self, signed, *, reverts=False):
        """Put a transaction in a block, as when its sender has used a node of their own. Return its hash."""
        raw = bytes.fromhex(signed[2:])
        name, (*fields, signature) = as_hex(keccak(raw)), rlp.decode(raw[1:])
        if name in self.receipts:
            raise Rejected(-32000, "already known")
        sender = Account._recover_hash(keccak(raw[:1] + rlp.encode(fields)), signature=signature)
        self._block_times.append(int(time.time()))
        self.receipts[name] = {
            "transactionHash": name,
            "blockNumber": hex(len(self._block_times) - 1),
            "from": sender,
            "status": "0x0" if reverts else "0x1",
            "logs": [] if reverts else [log for call in fields[4] for log in self._transfer(sender, call[0], call[2])],
        }
        return name

    def _transfer(self, sender, token, data):
        recipient, amount, memo = data[4:36], data[36:68], data[68:100]
        self.transfers.append(Transfer(as_hex(token), as_hex(recipient[12:]), int.from_bytes(amount)))
        parties = [bytes(12) + bytes.fromhex(sender[2:]), recipient]
        for topics in [TRANSFER, *parties], [TRANSFER_WITH_MEMO, *parties, memo]:
            yield {"address": as_hex(token), "topics": list(map(as_hex, topics)), "data": as_hex(amount)}

    def _result(self, method, *params):
        match method:
            case "eth_chainId":
                return hex(self.chain_id)
            case "eth_gasPrice" | "eth_maxPriorityFeePerGas" | "eth_estimateGas":
                return hex(100_000)
            case "eth_getBlockByNumber":
                made = time.time() - self.lag if params[0] == "latest" else self._block_times[int(params[0], 16)]
                return {"timestamp": hex(int(made)), "baseFeePerGas": hex(100_000), "transactions": []}
            case "eth_getTransactionReceipt":
                return self.receipts.get(params[0])
            case "eth_sendRawTransactionSync":
                return self._send(params[0])
        raise Rejected(-32601, "Method not found")

    def _send(self, signed):
        self.sent.append(signed)
        fault = self.faults.pop(0) if self.faults else None
        if fault == "unfunded":
            raise Rejected(-32003, "insufficient funds for gas * price + value")
        if fault == "not included":
            raise Rejected(-32603, "Internal error")
        name = self.include(signed, reverts=fault == "reverts")
        self.meanwhile()
        if fault == "reply lost":
            raise HangUp
        return self.receipts[name]
