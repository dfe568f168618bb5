"""A proxy on the loopback, between a test and its own PostgreSQL server."""

import contextlib
import socket
import threading


class Proxy:
    """Relays to the server, and breaks or stalls at the next message with a given word in it."""

    def __init__(self, port):
        self.listener, self.target = socket.create_server(("127.0.0.1", 0)), ("127.0.0.1", port)
        self.port, self.word, self.fault, self.delayed = self.listener.getsockname()[1], None, None, None
        self.answered, self.stalled = threading.Event(), False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, upstream = self.listener.accept()[0], socket.create_connection(self.target)
                cut = threading.Event()
                for relay in (self.requests, self.answers):
                    threading.Thread(target=relay, args=(client, upstream, cut), daemon=True).start()

    def requests(self, client, upstream, cut):
        with contextlib.suppress(OSError):
            while data := client.recv(65536):
                if is_found := self.word and self.word in data:
                    self.word = self.word if self.fault == "always lost" else None
                    self.stalled = self.fault == "stall"
                if self.stalled:
                    continue
                if is_found:
                    cut.set()
                    if self.fault != "answer lost":
                        self.delayed = upstream, data
                        client.shutdown(socket.SHUT_RDWR)
                        return
                upstream.sendall(data)
            upstream.shutdown(socket.SHUT_RDWR)

    def answers(self, client, upstream, cut):
        with contextlib.suppress(OSError), client, upstream:
            while (data := upstream.recv(65536)) and not cut.is_set():
                client.sendall(data)
            self.answered.set()
            client.shutdown(socket.SHUT_RDWR)

    @contextlib.contextmanager
    def breaking(self, word, fault):
        self.word, self.fault, self.answered = word, fault, threading.Event()
        yield
        assert self.word is None
        if fault == "request late":
            self.answered.clear()
            self.delayed[0].sendall(self.delayed[1])
            assert self.answered.wait(60)
