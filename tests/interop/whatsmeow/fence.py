"""Whether this process can reach anything but loopback. It only looks, and dials nothing."""

import socket
from pathlib import Path


def ways_out() -> list[str]:
    """Every interface but loopback, and every IPv4 route, since loopback needs none."""
    names = [name for _, name in socket.if_nameindex()]
    routes = Path("/proc/self/net/route").read_text().splitlines()[1:]
    interfaces = [f"the interface {name}" for name in names if name != "lo"]
    return interfaces + [f"a route by {route.split()[0]}" for route in routes]
