"""A WSGI application that asks a backend for each path. Its port is in BACKEND_PORT."""
import os
import socket


def fetch_prices(path):
    with socket.create_connection(("127.0.0.1", int(os.environ["BACKEND_PORT"]))) as backend:
        backend.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
        return backend.recv(4096)


def application(environ, start_response):
    fetch_prices(environ["PATH_INFO"])
    start_response("200 OK", [("Content-Length", "0")])
    return []
