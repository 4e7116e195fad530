import socket
import threading
from contextlib import closing, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Let the server do the work, and then lose its reply.
DROP = object()


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    body: bytes
    client_port: int


def forward(url, method, path, body, headers):
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=120)) as connection:
        connection.request(method, path, body, headers)
        reply = connection.getresponse()
        names = ("Location", "Purge-Within-Secs", "checksum")
        passed_on = {name: reply.headers[name] for name in names if name in reply.headers}
        return reply.status, passed_on, reply.read()


class Proxy(ThreadingHTTPServer):
    """`rule` sees each request, and answers None to pass it on, DROP, or a (status, headers, body) of its own."""

    # With the default of 5, a burst of connections is reset, and the client's retries would be counted.
    request_queue_size = 128

    def __init__(self, target, certificate=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.target = target
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.server_port}"
        if certificate:
            self.socket = certificate.context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.requests = []
        self.rule = lambda request: None
        self.hangs_up = False
        self.hung_up = threading.Event()
        self.connections = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def answer_with(self, *answers):
        """For the next requests, one each."""
        left = iter(answers)
        self.rule = lambda request: next(left, None)

    def process_request(self, request, client_address):
        self.connections.append(request)
        super().process_request(request, client_address)

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.hung_up.set()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        # A client keeps its idle connections, and each holds three more descriptors here and in the tunnel.
        for connection in self.connections:
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RD)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, dict(self.headers), body, self.client_address[1])
        self.server.requests.append(request)
        answer = self.server.rule(request)
        self.close_connection = answer is DROP or self.server.hangs_up
        if not isinstance(answer, tuple):
            # Host goes along, so that signed URLs lead back through the proxy.
            reply = forward(self.server.target, request.method, request.path, body, request.headers)
            if answer is DROP:
                return
            answer = self.with_own_scheme(*reply)
        status, headers, content = answer
        self.send_response_only(status)
        for name, value in {"Content-Length": len(content), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def with_own_scheme(self, status, headers, content):
        plain, own = f"http://127.0.0.1:{self.server.server_port}", self.server.url
        headers = {name: value.replace(plain, own) for name, value in headers.items()}
        has_urls = "/uploads" in self.path or self.path.endswith("/payloads")
        return status, headers, content.replace(plain.encode(), own.encode()) if has_urls else content

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = relay
