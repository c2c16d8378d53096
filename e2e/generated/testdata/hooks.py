"""Keeps schemathesis from naming hosts and from waiting on long polls."""

import os
from typing import Any

import schemathesis
from schemathesis.core import NOT_SET
from schemathesis.core.failures import AcceptedNegativeData

MOCK_CHECK_URL = os.environ["MOCK_CHECK_URL"]


@schemathesis.hook
def before_call(context: schemathesis.HookContext, case: schemathesis.Case, kwargs: dict[str, Any]) -> None:
    body = case.body
    if isinstance(body, dict) and isinstance(body.get("checkUrl"), str):
        case.body = {**body, "checkUrl": MOCK_CHECK_URL}
    if isinstance(body, dict) and isinstance(body.get("push"), dict) and isinstance(body["push"].get("url"), str):
        case.body = {**case.body, "push": {**body["push"], "url": MOCK_CHECK_URL}}
    if case.path.endswith("/pull"):
        if body is NOT_SET or body in (None, "", b""):
            case.body, case.media_type = {"wait": "0s"}, "application/json"
        elif isinstance(body, dict) and isinstance(body.get("wait"), str | None):
            case.body = {**body, "wait": "0s"}


def has_null_field(value: Any) -> bool:
    if isinstance(value, dict):
        return None in value.values() or any(map(has_null_field, value.values()))
    return isinstance(value, list) and any(map(has_null_field, value))


@schemathesis.hook
def filter_failure(context: schemathesis.HookContext, failure: Exception, case: schemathesis.Case, response: schemathesis.Response) -> bool:
    """Allows the two things that the spec says in words, and that its schemas cannot."""
    if not isinstance(failure, AcceptedNegativeData):
        return True
    refused_within_batch = case.path == "/batch" and any(result["status"] in (400, 413) for result in response.json()["results"])
    return not (refused_within_batch or has_null_field(case.body))
