"""Keeps a timeline of each order. It pulls its messages, and does the work of each one once."""

import logging
import time
from typing import Any

import httpx
from sqlalchemy import text

from database import engine
from halfway import gateway

GROUP = "/topics/orders/groups/timeline"
REMEMBER = text("INSERT INTO consumed (message_id) VALUES (:id) ON CONFLICT DO NOTHING RETURNING message_id")
APPEND = text("INSERT INTO timeline (order_id, step) VALUES (:order, :step)")

log = logging.getLogger("timeline")


def handle(message: dict[str, Any]) -> None:
    # A message can come twice. Its id commits with the work, so a repeat finds the id and does nothing.
    with engine.begin() as connection:
        if connection.scalar(REMEMBER, {"id": message["id"]}):
            connection.execute(APPEND, message["body"])
    log.info("handled %s", message["body"])


def pull() -> None:
    for message in gateway.post(f"{GROUP}/pull", json={"wait": "20s"}, timeout=30).raise_for_status().json()["messages"]:
        receipts = {"receipts": [message["receipt"]]}
        try:
            handle(message)
        except Exception as error:
            log.exception("%s failed, and will come again", message["id"])
            gateway.post(f"{GROUP}/nack", json=receipts | {"reason": type(error).__name__}).raise_for_status()
        else:
            gateway.post(f"{GROUP}/ack", json=receipts).raise_for_status()


if __name__ == "__main__":
    logging.basicConfig()
    log.setLevel(logging.INFO)
    while True:
        try:
            pull()
        except httpx.HTTPError as error:
            log.warning("cannot use the gateway: %s", error)
            time.sleep(1)
