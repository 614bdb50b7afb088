"""The gateway, as an OpenAPI validator, Schemathesis, the MCP SDK and curl see it."""

import json
import logging
import os
import re
import subprocess
import sys
import tempfile
import unittest
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.request import urlopen

import httpx2
from mcp import Client, types
from mcp.client.streamable_http import streamable_http_client
from openapi_spec_validator import OpenAPIV31SpecValidator
from sandbox import copies, say, wa

PAGE = Path(__file__).parents[2] / "docs" / "http.md"
PROFILE = os.environ["WA_PROFILE"]
CHECKS = [
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
    "ignored_auth",
    "unsupported_method",
]


def token(name: str, *terms: str) -> str:
    return str(wa("grants", "create", name, *terms)["item"]["token"])


@asynccontextmanager
async def agent(token: str, path: str = "/mcp", **settings: Any) -> AsyncIterator[Client]:
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False)
    async with http, Client(streamable_http_client(url + path, http_client=http), **settings) as client:
        yield client


def answer_of(result: types.CallToolResult) -> Any:
    return json.loads(result.content[0].text)


class Description(unittest.TestCase):
    def test_it_is_valid(self) -> None:
        with urlopen(f"{url}/openapi.json") as response:
            document = json.load(response)
        OpenAPIV31SpecValidator(document).validate()
        self.assertEqual(set(document["paths"]["/v1/{profile}/messages/list"]), {"parameters", "get", "post"})

    def test_requests_made_from_it_get_the_answers_that_it_promises(self) -> None:
        bearer = token("fuzz", "--read-all", "--write", "Alice Example", "--permission", "workflows=allow")
        with tempfile.TemporaryDirectory() as folder:
            # A chat that exists takes a request past the first refusal. A time limit of 1ms would earn its 504.
            settings = f'[parameters]\n"path.profile" = "{PROFILE}"\n'
            for place in ["query", "body"]:
                settings += f'"{place}.chat" = "Alice Example"\n"{place}.timeout" = "60s"\n'
            Path(folder, "schemathesis.toml").write_text(settings)
            command = [str(Path(sys.executable).with_name("schemathesis")), "run", f"{url}/openapi.json"]
            command += ["--header", f"Authorization: Bearer {bearer}", "--checks", ",".join(CHECKS)]
            command += ["--phases", "fuzzing", "--max-examples", os.environ.get("WA_FUZZ_EXAMPLES", "12")]
            # The answer of `watch` has no end.
            command += ["--generation-deterministic", "--exclude-path-regex", "/watch$"]
            run = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 0, run.stdout[-20000:] + run.stderr)


class Mcp(unittest.IsolatedAsyncioTestCase):
    async def test_an_agent_has_its_grants_tools_and_chats(self) -> None:
        bearer = token("bob", "--read", "Bob Sample", "--write", "Bob Sample")
        for mode in ["legacy", "auto"]:
            async with agent(bearer, mode=mode) as client:
                tools = [tool.name for tool in (await client.list_tools()).tools]
                self.assertIn("wa_messages_send", tools)
                self.assertNotIn("wa_statuses_post", tools)
                arguments = {"chat": "Bob Sample", "text": f"hello {mode}", "operation_id": mode}
                sends = [await client.call_tool("wa_messages_send", arguments) for _ in range(2)]
                self.assertEqual([answer_of(it)["item"]["replayed"] for it in sends], [False, True])
                foreign = await client.call_tool("wa_messages_list", {"chat": "Book club"})
                self.assertEqual(answer_of(foreign)["error"]["reason"], "chat.not-found")
            self.assertEqual(copies(f"hello {mode}"), 1)
        async with agent(bearer, "/mcp?compact=true") as client:
            listed = await client.call_tool("wa_messages_list", {"chat": "Bob Sample", "since": "1h"})
            self.assertIn(["me", "hello auto"], [row[2:] for row in answer_of(listed)["items"]["rows"]])

    async def test_its_own_yes_counts_only_if_the_grant_may_confirm(self) -> None:
        async def agree(*_: Any) -> types.ElicitResult:
            return types.ElicitResult(action="accept", content={"confirm": True})

        for name, terms, expected in [("wary", [], 0), ("trusted", ["--may-confirm"], 1)]:
            bearer = token(name, "--write", "Bob Sample", "--permission", "messages.send=ask", *terms)
            async with agent(bearer, elicitation_callback=agree) as client:
                await client.call_tool("wa_messages_send", {"chat": "Bob Sample", "text": name})
            self.assertEqual(copies(name), expected)


class Recipe(unittest.TestCase):
    def test_the_manuals_curl_commands_work(self) -> None:
        script = re.findall(r"## curl\n.*?```sh\n(.*?)```", PAGE.read_text(), re.DOTALL)[0]
        script = script.replace("http://127.0.0.1:8787/v1/personal", f"{url}/v1/{PROFILE}")
        script = script.replace("Family", "Bob").replace("watch?", "watch?after=start&count=1&")
        say("Bob Sample", "Who is there?")
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "door.jpg").write_bytes(b"\xff\xd8\xff\xd9")
            environment = {**os.environ, "TOKEN": token("curl", "--read", "Bob Sample", "--write", "Bob Sample")}
            output = subprocess.check_output(["sh", "-ec", script], cwd=folder, env=environment, text=True)
        self.assertEqual((copies("Door open"), copies("At the door")), (1, 1))
        self.assertRegex(output, r"(?m)^data: .*Who is there\?")


# unittest runs asyncio in debug mode, which warns of every step that takes 0.1 s.
logging.getLogger("asyncio").setLevel(logging.ERROR)
with subprocess.Popen(["wa", "http", "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE) as gateway:
    try:
        assert gateway.stdout
        url: str = json.loads(gateway.stdout.readline())["url"]
        unittest.main()
    finally:
        gateway.terminate()
