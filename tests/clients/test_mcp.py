"""The official MCP SDK's client against `wa mcp`."""

import json
import logging
import os
import shutil
import subprocess
import unittest
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from mcp import Client, StdioServerParameters, types
from sandbox import copies, wa

# The handshake of 2025-11-25, and the stateless protocol that followed it.
MODES = ["legacy", "auto"]


def client(*options: str, **settings: Any) -> Client:
    """Connects as a client would that was given the entry of `mcp config`."""
    entry = json.loads(subprocess.check_output(["wa", "mcp", "config", *options]))
    return Client(StdioServerParameters(**entry["mcpServers"][f"wa-{os.environ['WA_PROFILE']}"]), **settings)


def answer_of(result: types.CallToolResult) -> Any:
    return json.loads(result.content[0].text)


def reason(result: types.CallToolResult) -> str | None:
    return answer_of(result)["error"]["reason"] if result.is_error else None


async def send(agent: Client, text: str, chat: str = "Bob Sample", **more: str) -> types.CallToolResult:
    return await agent.call_tool("wa_messages_send", {"chat": chat, "text": text, **more})


class Mcp(unittest.IsolatedAsyncioTestCase):
    async def test_it_lists_reads_and_sends_once(self) -> None:
        for mode in MODES:
            async with client(mode=mode) as agent:
                tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
                self.assertTrue(tools["wa_messages_list"].annotations.read_only_hint)
                self.assertFalse(tools["wa_messages_send"].annotations.read_only_hint)
                sends = [await send(agent, f"hello {mode}", operation_id=mode) for _ in range(2)]
                self.assertEqual([answer_of(it)["item"]["replayed"] for it in sends], [False, True])
                listed = await agent.call_tool("wa_messages_list", {"chat": "Bob Sample", "since": "1h"})
                self.assertEqual(answer_of(listed)["items"]["rows"][-1][2:], ["me", f"hello {mode}"])
            self.assertEqual(copies(f"hello {mode}"), 1)

    async def test_readonly_hides_and_refuses_writes(self) -> None:
        async with client("--permission", "*=readonly") as agent:
            tools = (await agent.list_tools()).tools
            self.assertTrue(all(tool.annotations.read_only_hint for tool in tools))
            self.assertEqual(reason(await send(agent, "read only")), "permission.denied")
        self.assertEqual(copies("read only"), 0)

    async def test_a_grant_holds_and_the_person_can_still_confirm(self) -> None:
        wa("grants", "create", "bob", "--write", "Bob Sample", "--permission", "messages.send=ask")
        async with client("--grant", "bob", elicitation_callback=self.person("granted", "accept", True)) as agent:
            self.assertEqual(reason(await send(agent, "granted", chat="Alice Example")), "chat.not-found")
            self.assertEqual(reason(await send(agent, "granted")), None)
        self.assertEqual(copies("granted"), 1)

    async def test_the_recipient_list_holds(self) -> None:
        wa("recipients", "add", "Alice Example")
        self.addCleanup(wa, "recipients", "clear")
        async with client() as agent:
            self.assertEqual(reason(await send(agent, "listed?")), "recipient.not-listed")
            self.assertEqual(reason(await send(agent, "listed?", chat="Alice Example")), None)
        self.assertEqual(copies("listed?"), 1)

    def person(self, shown: str, action: str, confirm: bool) -> Callable[..., Awaitable[types.ElicitResult]]:
        """Someone who expects to be shown this text, and answers so."""

        async def answer(_: Any, asked: types.ElicitRequestParams) -> types.ElicitResult:
            self.assertIn(shown, asked.message)
            return types.ElicitResult(action=action, content={"confirm": confirm})

        return answer

    async def test_an_ask_write_needs_the_persons_yes(self) -> None:
        for mode in MODES:
            for action, confirm in [("accept", True), ("accept", False), ("decline", True)]:
                text = f"{mode} {action} {confirm}"
                person = self.person(text, action, confirm)
                async with client("--permission=messages=ask", mode=mode, elicitation_callback=person) as agent:
                    refusal = reason(await send(agent, text))
                agreed = action == "accept" and confirm
                self.assertEqual((refusal, copies(text)), (None, 1) if agreed else ("confirmation.required", 0))

            async with client("--permission=messages=ask", mode=mode) as agent:
                self.assertEqual(reason(await send(agent, "nobody to ask")), "confirmation.required")
        self.assertEqual(copies("nobody to ask"), 0)

    async def test_a_workflow_goes_through_its_gate(self) -> None:
        async with client() as agent:
            parked = answer_of(await agent.call_tool("run_workflow", {"file": "announce"}))["item"]
            await agent.call_tool("answer_gate", {"id": parked["id"], "gate": "approval", "input": '{"version":"2.1"}'})
            self.assertEqual((parked["state"], copies("Released 2.1")), ("waiting", 0))
            resumed = await agent.call_tool("resume_workflow", {"id": parked["id"]})
            self.assertEqual((answer_of(resumed)["item"]["state"], copies("Released 2.1")), ("completed", 1))

    async def test_an_ask_step_of_a_workflow_needs_the_persons_yes(self) -> None:
        for mode in MODES:
            for confirm in [True, False]:
                version = f"{mode} {confirm}"
                person = self.person("Bob Sample", "accept", confirm)
                async with client("--permission=messages=ask", mode=mode, elicitation_callback=person) as agent:
                    parked = answer_of(await agent.call_tool("run_workflow", {"file": "announce"}))["item"]
                    answer = {"id": parked["id"], "input": {"version": version}}
                    refusal = reason(await agent.call_tool("resume_workflow", answer))
                expected = (None, 1) if confirm else ("confirmation.required", 0)
                self.assertEqual((refusal, copies(f"Released {version}")), expected)


workflows = Path(os.environ["WA_CONFIG_DIR"], "workflows")
workflows.mkdir()
shutil.copy(Path(__file__).with_name("announce.toml"), workflows)
# unittest runs asyncio in debug mode, which warns of every step that takes 0.1 s.
logging.getLogger("asyncio").setLevel(logging.ERROR)
unittest.main()
