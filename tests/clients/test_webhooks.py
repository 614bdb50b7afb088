"""The reference library of Standard Webhooks verifies what wad posts."""

import queue
import threading
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from sandbox import say, wa
from standardwebhooks import Webhook, WebhookVerificationError

posts: queue.Queue[tuple[bytes, dict[str, str]]] = queue.Queue()
statuses = iter([200, 503, 200])


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        posts.put((self.rfile.read(int(self.headers["Content-Length"])), dict(self.headers)))
        self.send_response_only(next(statuses))
        self.end_headers()


class Signatures(unittest.TestCase):
    def test_a_test_an_event_and_its_retry_verify_with_their_secret_alone(self) -> None:
        server = ThreadingHTTPServer(("127.0.0.1", 0), Endpoint)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/in"
        webhook = Webhook(wa("webhooks", "add", "shop", url)["item"]["secret"])
        other = Webhook(wa("webhooks", "add", "other", url, "--chat", "me")["item"]["secret"])

        wa("webhooks", "test", "shop")
        self.assertEqual(webhook.verify(*posts.get(timeout=60))["type"], "wa.test")
        text = 'Grüße 👋 "\u2028\\'
        say("Bob Sample", text)
        first, retry = posts.get(timeout=60), posts.get(timeout=60)
        for body, headers in [first, retry]:
            self.assertEqual(webhook.verify(body, headers)["data"]["message"]["text"], text)
            self.assertRaises(WebhookVerificationError, other.verify, body, headers)
        self.assertEqual(first[1]["webhook-id"], retry[1]["webhook-id"])
        self.assertLess(int(first[1]["webhook-timestamp"]), int(retry[1]["webhook-timestamp"]))


unittest.main()
