"""Runs whatsmeow, through neonize, for lib/whatsmeow.js.

Usage: driver.py FOLDER PROXY ROOT_KEY [EVENT...]

Each line of stdin is a call of a method of neonize's client, and each line of stdout is an answer
or an event, all in JSON. The process ends with its stdin.
"""

import base64
import importlib
import importlib.util
import json
import logging
import operator
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Sequence
from enum import Enum
from pathlib import Path
from typing import Any

from fence import ways_out
from google.protobuf import json_format, message_factory
from google.protobuf.descriptor_pool import Default
from google.protobuf.message import Message

WHATSAPP_ROOT_KEY = bytes.fromhex(
    "142375574d0a587166aae71ebe516437c4a28b73e3695c6ce1f7f9545da8ee6b"
)
EVENTS = ["Connected", "HistorySync", "Message", "OfflineSyncCompleted", "UndecryptableMessage"]

# The library prints to stdout too, so `main` takes that descriptor away from it.
output = os.fdopen(os.dup(1), "w")
printing = threading.Lock()


def emit(**line: object) -> None:
    with printing:
        print(json.dumps(line), file=output, flush=True)


def trust(root_key: bytes, folder: Path) -> None:
    """Makes `neonize` name a copy in `folder` that checks certificates against `root_key`."""
    spec = importlib.util.find_spec("neonize")
    if spec is None or spec.origin is None:
        sys.exit("neonize is not installed; run tests/interop/run")
    copy = shutil.copytree(Path(spec.origin).parent, folder / "neonize")
    [library] = copy.glob("neonize-*.so")
    code = library.read_bytes()
    if code.count(WHATSAPP_ROOT_KEY) != 1:
        sys.exit(f"{library.name} does not hold WhatsApp's root key exactly once")
    library.write_bytes(code.replace(WHATSAPP_ROOT_KEY, root_key))
    sys.path.insert(0, str(folder))


def decode(value: Any) -> Any:
    """Builds what JSON cannot hold from its tagged form."""
    match value:
        case {"bytes": text}:
            return base64.b64decode(text)
        case {"enum": kind, "name": name}:
            kinds: dict[str, type[Enum]] = vars(importlib.import_module("neonize.utils.enum"))
            return kinds[kind][name]
        case {"proto": name, "fields": fields}:
            kind = message_factory.GetMessageClass(Default().FindMessageTypeByName(name))
            return json_format.ParseDict(fields, kind())
        case list():
            return [decode(item) for item in value]
    return value


def encode(value: object) -> object:
    match value:
        case Message():
            return json_format.MessageToDict(value)
        case bytes():
            return base64.b64encode(value).decode()
        case Sequence() if not isinstance(value, str):
            return [encode(item) for item in value]
    return value


def reporter(name: str) -> Callable[[object, Message], None]:
    return lambda _client, event: emit(event=name, value=encode(event))


def answer(client: object, call: dict[str, Any]) -> None:
    try:
        method = operator.attrgetter(call["method"])(client)
        named = {name: decode(value) for name, value in call["named"].items()}
        args = decode(call["args"])
        start = time.perf_counter()
        value = method(*args, **named)
        emit(id=call["id"], seconds=time.perf_counter() - start, value=encode(value))
    except Exception as error:  # noqa: BLE001 - The test that made the call reports it.
        emit(id=call["id"], error=f"{call['method']}: {error!r}")


def main(folder: str, proxy: str, root_key: str, *wanted_events: str) -> None:
    # whatsmeow's address is fixed, so nothing but the lack of a network keeps it from WhatsApp.
    if found := ways_out():
        sys.exit(f"whatsmeow runs only with nothing but loopback, and here is {found[0]}")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    trust(bytes.fromhex(root_key), Path(folder))
    neonize = importlib.import_module("neonize")
    events = importlib.import_module("neonize.events")
    binder = importlib.import_module("neonize._binder")
    # neonize 0.5.2 unpacks the result of every call but this one.
    binder.gocode.DecryptPollVote.errcheck = binder.consume_bytes_struct
    settings = binder.ProxySettings(proxy)
    logging.getLogger().setLevel(os.environ.get("WHATSMEOW_LOG", "critical").upper())

    client = neonize.NewClient(f"{folder}/keys.db")
    client.qr(lambda _client, text: emit(event="QR", value=text.decode()))
    for name in wanted_events or EVENTS:
        client.event(getattr(events, f"{name}Ev"))(reporter(name))
    threading.Thread(target=client.connect, args=[settings], daemon=True).start()
    for line in sys.stdin:
        answer(client, json.loads(line))
    # neonize's own thread would keep the process alive.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
