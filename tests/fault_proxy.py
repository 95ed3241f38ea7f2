"""A loopback proxy in front of a test cluster's API server, which misbehaves on request.

It speaks HTTP/1.1 with the API server's own certificate and passes the Authorization header on, so clients
must use a token. Patterns are regular expressions searched for in "METHOD /path?query".
"""

import contextlib
import http.server
import json
import re
import socket
import ssl
import threading

from sim.cluster.api import CONNECTION_ERRORS

HOP_HEADERS = {"host", "connection", "content-length", "transfer-encoding", "expect"}


class Fault:
    def __init__(self, pattern, times, act):
        self.pattern, self.times, self.act = re.compile(pattern), times, act
        self.hits = 0
        self.statuses = []  # What the API server answered, where the client was not told.
        self.released = threading.Event()

    def release(self):
        """Lets held requests go, and matches no more."""
        self.released.set()

    def takes(self, request_line):
        return not self.released.is_set() and self.hits != self.times and self.pattern.search(request_line)


class Exchange(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        super().setup()
        self.upstream = self.server.cluster.api.connect(timeout=900)
        self.server.exchanges.add(self)

    def finish(self):
        self.server.exchanges.discard(self)
        self.upstream.close()
        super().finish()

    def handle(self):
        with contextlib.suppress(*CONNECTION_ERRORS):
            super().handle()

    def log_message(self, *_):
        pass

    def serve(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        fault = self.server.fault_for(f"{self.command} {self.path}")
        if fault:
            fault.act(self, fault)
        else:
            self.relay(self.forward())

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def forward(self):
        headers = {key: value for key, value in self.headers.items() if key.lower() not in HOP_HEADERS}
        self.upstream.request(self.command, self.path, self.body or None, headers)
        return self.upstream.getresponse()

    def relay(self, response):
        self.send_response_only(response.status)
        for key, value in response.getheaders():
            if key.lower() not in HOP_HEADERS:
                self.send_header(key, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        while chunk := response.read1(1 << 16):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        response.close()
        self.wfile.write(b"0\r\n\r\n")

    def reply(self, status, body, headers=()):
        self.send_response_only(status)
        for key, value in [("Content-Type", "application/json"), ("Content-Length", len(body)), *headers]:
            self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    def refuse(self, status, retry_after=None):
        body = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": status,
                "message": "injected fault"}
        self.reply(status, json.dumps(body).encode(), [("Retry-After", retry_after)] if retry_after else [])

    def cut(self, upstream_too=False):
        self.close_connection = True
        for end in (self.connection, upstream_too and self.upstream.sock):
            if end:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(end, socket.SHUT_RDWR)


class FaultProxy(http.server.ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, cluster):
        super().__init__(("127.0.0.1", 0), Exchange)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(*cluster.serving)
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.cluster = cluster
        self.url = f"https://127.0.0.1:{self.server_port}"
        self.kubeconfig = cluster.write_kubeconfig(server=self.url)
        self.requests = []  # Every "METHOD /path?query" so far.
        self.exchanges = set()
        self._faults = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self):
        self.shutdown()
        self.server_close()
        self.cut_connections()
        for fault in self._faults:
            fault.release()

    def fault_for(self, request_line):
        with self._lock:
            self.requests.append(request_line)
            fault = next((fault for fault in self._faults if fault.takes(request_line)), None)
            if fault:
                fault.hits += 1
            return fault

    def inject(self, pattern, act, times=1):
        """Has `act(exchange, fault)` serve the next `times` matching requests; None means until released."""
        fault = Fault(pattern, times, act)
        self._faults.append(fault)
        return fault

    def answer(self, pattern, status, times=1, retry_after=None):
        """Answers with an error, such as 429 or 410, without forwarding."""
        return self.inject(pattern, lambda exchange, _: exchange.refuse(status, retry_after), times)

    def drop_request(self, pattern, times=1):
        """Cuts the connection without forwarding."""
        return self.inject(pattern, lambda exchange, _: exchange.cut(), times)

    def drop_reply(self, pattern, times=1, status=None):
        """Forwards, then cuts the connection or, as a load balancer would, answers `status`."""
        def act(exchange, fault):
            response = exchange.forward()
            response.read()
            fault.statuses.append(response.status)
            exchange.refuse(status) if status else exchange.cut()
        return self.inject(pattern, act, times)

    def hold(self, pattern, times=1, status=None):
        """Forwards only once the fault is released. With `status`, the client gets that at once."""
        def act(exchange, fault):
            if status:
                exchange.close_connection = True
                exchange.refuse(status)
                exchange.cut()
            fault.released.wait()
            response = exchange.forward()
            fault.statuses.append(response.status)
            exchange.relay(response)
        return self.inject(pattern, act, times)

    def cut_connections(self):
        """Breaks every open connection, watches included."""
        for exchange in list(self.exchanges):
            exchange.cut(upstream_too=True)
