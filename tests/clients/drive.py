"""Run by test_clients.py, with the generated package on the path."""

import json
import os
import sys

from egbe_gates_client import AuthenticatedClient, models
from egbe_gates_client.api.copilot import copilot_threads_actions_create as act
from egbe_gates_client.api.copilot import copilot_threads_create
from egbe_gates_client.api.costs import costs_result_budget_retrieve, costs_result_budget_update
from egbe_gates_client.api.llm_judge import llm_judge_estimate_create

client = AuthenticatedClient(os.environ["EGBE_URL"], os.environ["EGBE_API_KEY"])

revision = costs_result_budget_retrieve.sync(client=client).revision
change = models.LimitChangeRequest(monthly_result_limit=123, expected_revision=revision, reason="A client")
changed, stale = (costs_result_budget_update.sync_detailed(client=client, body=change) for _ in range(2))

asked = models.NewJudgeEstimateRequest(config_id=int(sys.argv[1]), case_count=10)
estimate = llm_judge_estimate_create.sync(client=client, body=asked)

thread = copilot_threads_create.sync(client=client, body=models.NewThreadRequest()).id
preview = act.sync(thread, client=client, body=models.CopilotActionRequest("Why?", preview=True))
bound = preview.cost_estimate.provider_cost_upper_bound_usd
reply = act.sync(thread, client=client, body=models.CopilotActionRequest("Why?", max_provider_cost_usd=bound))

found = [changed.parsed.monthly_result_limit, stale.status_code, estimate.max_provider_calls, bound]
print(json.dumps([*found, reply.message.content]))
