"""One tier of a service, which passes each request on to the next. The last has stopped accepting.

An address is a file: a Unix socket if its name ends in .sock, and otherwise one that holds a port.
"""

import argparse
import os
import pathlib
import select
import signal
import socket
import time


def listen(file):
    if file.suffix == ".sock":
        return socket.create_server(str(file), family=socket.AF_UNIX)
    listener = socket.create_server(("127.0.0.1", 0))
    file.write_text(str(listener.getsockname()[1]))
    return listener


def send_request(file):
    is_unix = file.suffix == ".sock"
    connection = socket.socket(socket.AF_UNIX if is_unix else socket.AF_INET)
    connection.connect(str(file) if is_unix else ("127.0.0.1", int(file.read_text())))
    connection.sendall(b"GET\n")
    return connection


def stop_accepting():
    """Takes one client, and no more. A helper process has inherited the listener."""
    if os.fork() == 0:
        signal.pause()
    with socket.socket(server.family) as client:
        client.connect(server.getsockname())
        client.sendall(b"GET\n")
        with server.accept()[0] as accepted:
            accepted.recv(4)
            print(os.getpid(), flush=True)
            time.sleep(3600)


def serve(listener):
    client, _ = listener.accept()
    client.recv(4)
    upstream = send_request(options.upstream)
    if options.wait == "poll":
        poll = select.poll()
        for descriptor in (upstream, os.pipe()[0]):
            poll.register(descriptor, select.POLLIN)
        poll.poll()
    upstream.recv(1)


parser = argparse.ArgumentParser()
parser.add_argument("address", type=pathlib.Path)
parser.add_argument("--upstream", type=pathlib.Path)
parser.add_argument("--wait", choices=["recv", "poll"])
parser.add_argument("--workers", type=int, default=0, help="processes; with none, the first serves")
parser.add_argument("--clients", type=int, default=0)
options = parser.parse_args()

server = listen(options.address)
for _ in range(options.workers):
    if os.fork() == 0:
        serve(server)
clients = [send_request(options.address) for _ in range(options.clients)]
if not options.upstream:
    stop_accepting()
print(os.getpid(), flush=True)
if options.workers > 0:
    os.wait()
else:
    serve(server)
