"""Python's grpcio against the daemon, and the examples of docs/grpc.md."""

import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from grpc_status import rpc_status
from sandbox import copies, say, wa
from wa.v1 import daemon_pb2, daemon_pb2_grpc, envelope_pb2, messages_pb2, messages_pb2_grpc

PAGE = Path(__file__).parents[2] / "docs" / "grpc.md"
PROFILE = os.environ["WA_PROFILE"]


def example(language: str) -> str:
    blocks: list[str] = re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(), re.DOTALL)
    return blocks[0]


class Grpc(unittest.TestCase):
    def setUp(self) -> None:
        socket = wa("daemon", "status")["item"]["socket"]
        self.channel = grpc.insecure_channel(f"unix://{socket}", [("grpc.default_authority", "localhost")])
        self.addCleanup(self.channel.close)

    def test_the_documented_bot_follows_the_feed_and_answers(self) -> None:
        with subprocess.Popen([sys.executable, "-c", example("python")], stdout=subprocess.PIPE, text=True) as bot:
            self.addCleanup(bot.kill)
            assert bot.stdout
            self.assertIn("waiting at", bot.stdout.readline())
            say("Bob Sample", "When are you back?")
            self.assertIn("sent", bot.communicate(timeout=60)[0])
        self.assertEqual(copies("Back at six."), 1)

    @unittest.skipUnless(shutil.which("grpcurl") and shutil.which("jq"), "needs grpcurl and jq")
    def test_the_documented_grpcurl_lines(self) -> None:
        output = subprocess.check_output(["sh", "-ec", example("sh")], text=True)
        for expected in ["wa.v1.Messages", "SERVING", '"chatTitle": "Book club"']:
            self.assertIn(expected, output)

    def test_an_error_is_typed(self) -> None:
        request = messages_pb2.SendRequest(call={"profile": PROFILE}, chat="Alice", text="to which one?")
        with self.assertRaises(grpc.RpcError) as raised:
            messages_pb2_grpc.MessagesStub(self.channel).Send(request)
        failure = envelope_pb2.Failure()
        self.assertTrue(any(it.Unpack(failure) for it in rpc_status.from_call(raised.exception).details))
        self.assertEqual((raised.exception.code(), failure.reason), (grpc.StatusCode.INVALID_ARGUMENT, "chat.ambiguous"))

    def test_a_bearer_token_confines_the_caller(self) -> None:
        token = wa("grants", "create", "club", "--read", "Book club")["item"]["token"]

        def status(chat: str, credentials: str) -> grpc.StatusCode:
            request = messages_pb2.ListMessagesRequest(call={"profile": PROFILE}, chat=chat)
            stub = messages_pb2_grpc.MessagesStub(self.channel)
            return stub.List.future(request, metadata=[("authorization", credentials)]).code()

        self.assertEqual(status("Book club", f"Bearer {token}"), grpc.StatusCode.OK)
        self.assertEqual(status("Bob Sample", f"bearer {token}"), grpc.StatusCode.NOT_FOUND)
        self.assertEqual(status("Book club", token), grpc.StatusCode.UNAUTHENTICATED)

    def test_a_preview_shows_no_text_and_sends_nothing(self) -> None:
        arguments = {"text": '{"chat": "Bob Sample", "text": "only a draft"}'}
        request = daemon_pb2.PreviewRequest(call={"profile": PROFILE}, command="messages send", arguments=arguments)
        preview = daemon_pb2_grpc.DaemonStub(self.channel).Preview(request).item
        self.assertIn("remote_write", preview.effects)
        self.assertNotIn("only a draft", str(preview))
        self.assertEqual(copies("only a draft"), 0)

    def test_health_and_reflection(self) -> None:
        health = health_pb2_grpc.HealthStub(self.channel).Check(health_pb2.HealthCheckRequest())
        self.assertEqual(health.status, health_pb2.HealthCheckResponse.SERVING)
        described = ProtoReflectionDescriptorDatabase(self.channel)
        self.assertIn("wa.v1.Messages", described.get_services())
        self.assertNotIn("wa.v1.LocalConfig", described.get_services())
        self.assertEqual(described.FindFileContainingSymbol("wa.v1.SendRequest").name, "wa/v1/messages.proto")


unittest.main()
