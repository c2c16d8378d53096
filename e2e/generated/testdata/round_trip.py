"""Runs half, commit, pull and ack through a generated client. Arguments: URL TOKEN TOPIC."""

import sys

import openapi_client as halfway

url, token, topic = sys.argv[1:]
client = halfway.ApiClient(halfway.Configuration(host=url, access_token=token))
transactions, consuming = halfway.TransactionsApi(client), halfway.ConsumingApi(client)
at_once = halfway.Pull(wait="0s")

for body in [{"sku": "A1", "qty": 2}, [1, "two", {"three": 3}], "naïve 注文"]:
    half = transactions.create_half(halfway.Half(topic=topic, body=body))
    assert half.state == halfway.State.PENDING, half
    assert consuming.pull(topic, "inventory", at_once).messages == []

    decided = transactions.decide(half.tx_id, halfway.Verdict(decision=halfway.Decision.COMMIT))
    assert decided.state == halfway.State.COMMITTED, decided

    [message] = consuming.pull(topic, "inventory", halfway.Pull()).messages
    assert (message.tx_id, message.body) == (half.tx_id, body), message
    consuming.ack(topic, "inventory", halfway.Receipts(receipts=[message.receipt]))

    [shown] = transactions.get_transaction(half.tx_id).messages
    assert shown.groups[0].state == halfway.StandingState.ACKED, shown
