"""An order service. POST /orders/order-1/paid records that step, and tells the topic "orders"."""

import os

from flask import Flask, abort
from sqlalchemy import text
from sqlalchemy.orm import Session

from database import engine
from halfway import sending

TAKE_STEP = text("INSERT INTO order_steps (order_id, step) VALUES (:order, :step) ON CONFLICT DO NOTHING RETURNING seq")

app = Flask(__name__)


@app.post("/orders/<order>/<step>")
def take_step(order: str, step: str) -> tuple[str, int]:
    event = {"order": order, "step": step}
    with Session(engine) as session, sending(session, "orders", order, event):
        if session.scalar(TAKE_STEP, event) is None:
            abort(409, "The order has taken this step already.")  # rolls back, so nothing is sent
    return "", 201


if __name__ == "__main__":
    app.run(os.getenv("HOST", "127.0.0.1"), int(os.getenv("PORT", "9000")))
