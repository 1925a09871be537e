"""A shop that knows nothing of threadvitals, for gunicorn. The inventory's port is in INVENTORY_PORT."""
import os
import socket
from typing import Any, Callable


def reserve_stock() -> bool:
    with socket.create_connection(("127.0.0.1", int(os.environ["INVENTORY_PORT"]))) as inventory:
        inventory.sendall(b"?")
        return inventory.recv(1) == b"y"


def application(_request: dict[str, Any], start_response: Callable[..., object]) -> list[bytes]:
    answer = b"reserved\n" if reserve_stock() else b"sold out\n"
    start_response("200 OK", [("Content-Type", "text/plain")])
    return [answer]
