"""What every page's server does: idle connections, bad requests, writes, and a clean stop."""

import contextlib
import http.client
import logging
import os
import socket
import threading

import pytest
from aiohttp import web
from support import ROOT, wait_for

from coralseg_runtime.features.web import connections
from coralseg_runtime.features.web.access import listen
from coralseg_runtime.features.web.guard import guarded_application
from coralseg_runtime.features.web.server_thread import ServerThread

TOKEN = "s3cret-word"


async def echo(request):
    return web.Response(body=await request.read())


@contextlib.contextmanager
def serving(token=TOKEN):
    access = listen("0", token)
    application = guarded_application(access, ROOT / "coralseg_runtime/features/preview/static")
    application.add_routes([web.route("*", "/echo", echo)])
    with contextlib.closing(ServerThread(access)) as server:
        server.serve(application)
        yield access.port


def client(port):
    return contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=20))


def status(connection, method="GET", **headers):
    connection.request(method, f"/echo?token={TOKEN}", headers=headers)
    response = connection.getresponse()
    response.read()
    return response.status


def descriptors():
    return len(os.listdir("/proc/self/fd"))


@pytest.mark.parametrize(
    "sent", [b"", b"GET / HT", b"GET /page.js HTTP/1.1\r\nHost: localhost\r\n\r\n"]
)
def test_a_crowd_of_idle_connections_is_limited_and_keeps_no_viewer_out(sent):
    before, threads, crowd = descriptors(), threading.active_count(), 300
    with contextlib.ExitStack() as stack:
        port = stack.enter_context(serving())
        earlier = stack.enter_context(client(port))
        assert status(earlier) == 200
        for _ in range(crowd):
            stack.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(sent)
        assert status(stack.enter_context(client(port))) == status(earlier) == 200
        assert descriptors() - before - crowd < connections.MOST_CONNECTIONS + 10
    assert descriptors() <= before and threading.active_count() <= threads


def test_headers_that_trickle_in_time_out_but_a_request_being_served_does_not(monkeypatch):
    for name in ("_STRANGER_IDLE_S", "_VIEWER_IDLE_S"):
        monkeypatch.setattr(connections, name, 1.0)
    with serving() as port, client(port) as upload:
        upload.request("POST", f"/echo?token={TOKEN}", headers={"Content-Length": "2"})
        with socket.create_connection(("127.0.0.1", port)) as slow, pytest.raises(ConnectionError):
            slow.sendall(b"GET / HTTP/1.1\r\nSlow: ")
            wait_for(lambda: slow.sendall(b"a"))
        upload.send(b"ok")
        assert upload.getresponse().read() == b"ok"


@pytest.mark.parametrize(
    "head",
    [
        f"GET /?token={TOKEN}&{'a' * 9000} HTTP/1.1",
        f"GET /?token={TOKEN} and more HTTP/1.1",
        f"GET http://[{TOKEN}]/?token={TOKEN} HTTP/1.1",
        f"GET / HTTP/1.1\r\nAuthorization: Bearer {TOKEN}{' a' * 9000}",
        f"GET / HTTP/1.1\r\nAuthorization Bearer {TOKEN}",
    ],
    ids=["long", "spaces", "host", "long header", "bad header"],
)
def test_a_bad_request_keeps_its_token_out_of_the_log(head, caplog):
    caplog.set_level(logging.DEBUG)
    with serving() as port, socket.create_connection(("127.0.0.1", port), 20) as visitor:
        visitor.sendall(f"{head}\r\nHost: localhost\r\n\r\n".encode())
        with contextlib.suppress(ConnectionError):
            visitor.recv(20)
    assert TOKEN not in caplog.text


def test_another_site_cannot_have_a_browser_write():
    with serving(token=None) as port, client(port) as browser:
        origins = [f"http://127.0.0.1:{port}", "http://127.0.0.1:1", "null"]
        assert [status(browser, "POST", Origin=origin) for origin in origins] == [200, 403, 403]
        assert status(browser, "POST") == 200
