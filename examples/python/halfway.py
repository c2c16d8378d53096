"""All that a producer needs of Halfway. Copy this file."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import httpx
from sqlalchemy import text
from sqlalchemy.orm import Session

FENCE = text("INSERT INTO halfway_fence (tx_id, outcome, key, half) VALUES (:tx_id, 'commit', :key, :half)")
login = {"Authorization": f"Bearer {token}"} if (token := os.getenv("HALFWAY_TOKEN")) else {}
gateway = httpx.Client(base_url=os.getenv("HALFWAY_URL", "http://127.0.0.1:8080"), headers=login, timeout=2)


@contextmanager
def sending(session: Session, topic: str, key: str, body: object) -> Iterator[None]:
    """Run the block in a transaction. The message goes out if, and only if, that commits."""
    tx_id = str(uuid4())
    half = {"txId": tx_id, "producer": "orders", "topic": topic, "key": key, "orderingKey": key, "body": body}
    down = True
    with suppress(httpx.TransportError):
        answer = gateway.post("/half", json=half)
        down = answer.is_server_error or answer.status_code == 429
        if not down and not answer.is_success:
            raise ValueError(f"Halfway refuses the message: {answer.text}")
    try:
        with session.begin():
            # While the gateway is down the row carries the message, and the gateway publishes it later.
            session.execute(FENCE, {"tx_id": tx_id, "key": key, "half": json.dumps(half) if down else None})
            yield
    finally:
        # The gateway reads the outcome from the table. If this call is lost, it does so a few seconds later.
        with suppress(httpx.TransportError):
            gateway.post(f"/tx/{tx_id}/recheck")
