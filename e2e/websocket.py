"""As much of a WebSocket client as a chat with nanobot takes, so that nothing has to be installed."""

import base64
import os
import socket

TEXT, CLOSE, PING, PONG = 0x1, 0x8, 0x9, 0xA


class WebSocket:
    def __init__(self, port: int, path: str, timeout: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout)
        self.stream = self.socket.makefile("rb")
        key = base64.b64encode(os.urandom(16)).decode()
        self.socket.sendall(
            f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1:{port}\r\nUpgrade: websocket\r\n"
            f"Connection: Upgrade\r\nSec-WebSocket-Key: {key}\r\n"
            "Sec-WebSocket-Version: 13\r\n\r\n".encode()
        )
        if b" 101 " not in (status := self.stream.readline()):
            raise ConnectionError(f"the chat was refused: {status!r}")
        while self.stream.readline().strip():
            pass

    def send(self, text: str) -> None:
        self.send_frame(TEXT, text.encode())

    def send_frame(self, kind: int, data: bytes) -> None:
        size = bytes([0x80 | min(len(data), 126)])
        if len(data) >= 126:
            size += len(data).to_bytes(2)
        mask = os.urandom(4)
        masked = bytes(byte ^ mask[at % 4] for at, byte in enumerate(data))
        self.socket.sendall(bytes([0x80 | kind]) + size + mask + masked)

    def read(self) -> str:
        """Waits for the next text message."""
        while (head := self.stream.read(2)) and head[0] & 0xF != CLOSE:
            size = head[1]
            if size >= 126:
                size = int.from_bytes(self.stream.read(2 if size == 126 else 8))
            data = self.stream.read(size)
            if head[0] & 0xF == PING:
                self.send_frame(PONG, data)
            elif head[0] & 0xF == TEXT:
                return data.decode()
        raise ConnectionError("the chat was closed")
