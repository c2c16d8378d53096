"""A push endpoint that verifies with the official Standard Webhooks library.

Usage: push_endpoint.py PORT SECRET. It prints "ready" and its port, and then a line for each call:
the message's offset, ordering key, attempt and webhook-id, or why it was refused.
"""

import os
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks import Webhook, WebhookVerificationError

webhook = Webhook(sys.argv[2])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        try:
            message = webhook.verify(body, dict(self.headers))
            status, line = 204, [message["offset"], message["orderingKey"], message["attempt"], self.headers["webhook-id"]]
        except WebhookVerificationError as error:
            status, line = 401, ["refused:", error]
        os.write(1, (" ".join(map(str, line)) + "\n").encode())  # one write, so that a kill leaves no half line
        self.send_response(status)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


ThreadingHTTPServer.request_queue_size = 64
server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler)
print("ready", server.server_port, flush=True)
server.serve_forever()
