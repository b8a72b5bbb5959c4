"""Bounds what HTTP clients can hold before any token is checked."""

import asyncio
import logging
import time

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

log = logging.getLogger(__name__)

# With the DICOM port's, this stays below the 1,024 descriptors that pynetdicom's `select` can watch.
MAX_CONNECTIONS = 256
MAX_HEAD_BYTES = 64 << 10


class Connection(HttpToolsProtocol):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._opened_at, self._head_bytes = time.monotonic(), 0
        super().connection_made(transport)
        if len(self.connections) > MAX_CONNECTIONS:
            # The oldest that awaits no answer makes way, so silent clients lock no one out.
            idle = (each for each in self.connections if isinstance(each, Connection) and each._is_idle())
            oldest = min(idle, key=lambda each: each._opened_at)
            if oldest is self:
                log.warning("refused a web connection: %d are being served", MAX_CONNECTIONS)
            self.connections.discard(oldest)
            oldest.transport.abort()

    def data_received(self, data: bytes) -> None:
        # The parser gathers a header without limit, and tells of nothing until it ends.
        self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes > MAX_HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response(f"the request's headers are past the limit of {MAX_HEAD_BYTES >> 10} kB")

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)

    def _is_idle(self) -> bool:
        return (
            self.cycle is None or self.cycle.response_complete
        ) and not self.transport.get_write_buffer_size()
