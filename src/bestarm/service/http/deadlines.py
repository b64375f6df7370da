"""uvicorn waits for ever for a client that stops sending or reading. This protocol does not."""

import asyncio
import socket
from typing import Any, ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from bestarm.service.http.bodies import MAX_BODY

SECONDS_TO_SEND, SECONDS_TO_READ = 10.0, 30.0
MOST_HELD = 32 << 20  # bytes, of all the connections that wait for their client
_MOST_OF_A_REQUEST = 4 * MAX_BODY  # a body somewhat over its limit still gets its 413
_MOST_PIPELINED = 100
UPLOAD = "bestarm.upload"  # marks the scope of a request that the admin has signed in for
_LATE = b'{"error":"The request took too long to arrive. Send it again."}'
_TIMEOUT = (
    b"HTTP/1.1 408 Request Timeout\r\ncontent-type: application/json\r\nconnection: close\r\n"
    b"content-length: %d\r\n\r\n%s" % (len(_LATE), _LATE)
)


class WithDeadlines(HttpToolsProtocol):
    """A request that arrives in one piece, and whose reply leaves at once, sets no timer."""

    _held: ClassVar[dict["WithDeadlines", int]] = {}  # the longest waiting comes first
    _all_held: ClassVar[int] = 0
    _received = 0  # bytes of the request that is arriving
    _is_arriving = False
    _to_send: asyncio.TimerHandle | None = None
    _to_read: asyncio.TimerHandle | None = None

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        if hasattr(
            socket, "TCP_USER_TIMEOUT"
        ):  # for the last bytes of a reply, too few to pause it
            option = socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, int(2000 * SECONDS_TO_READ)
            transport.get_extra_info("socket").setsockopt(*option)
        self._to_send = self.loop.call_later(SECONDS_TO_SEND, self._time_out)

    def data_received(self, data: Any) -> None:
        was_idle, self._is_arriving = not self._is_arriving, True
        super().data_received(data)
        if len(self.pipeline) > _MOST_PIPELINED:
            self.transport.abort()
        elif self._is_arriving and self._is_an_upload():
            self._give_more_time()
        elif self._is_arriving:
            self._received = len(data) + (0 if was_idle else self._received)
            self._to_send = self._to_send or self.loop.call_later(SECONDS_TO_SEND, self._time_out)
            self._account()
            if self._received > _MOST_OF_A_REQUEST:
                self.transport.abort()

    def on_message_begin(self) -> None:
        self._is_arriving = True
        super().on_message_begin()

    def on_message_complete(self) -> None:
        self._is_arriving = False
        if self._to_send:
            self._to_send.cancel()
            self._to_send, self._received = None, 0
            self._account()
        super().on_message_complete()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._to_read = self.loop.call_later(SECONDS_TO_READ, self.transport.abort)
        self._account()

    def resume_writing(self) -> None:
        super().resume_writing()
        if self._to_read:
            self._to_read.cancel()
        self._account()

    def connection_lost(self, exc: Exception | None) -> None:
        for timer in filter(None, (self._to_send, self._to_read)):
            timer.cancel()
        self._release()
        super().connection_lost(exc)

    def shutdown(self) -> None:
        super().shutdown()
        if self.flow.write_paused:  # the stop would wait for this reader in vain
            self.transport.abort()

    def _is_an_upload(self) -> bool:
        cycle = self.cycle
        return bool(cycle and cycle.more_body and cycle.scope.get(UPLOAD))

    def _give_more_time(self) -> None:
        """An upload goes to disk, and may take any time so long as it keeps coming."""
        if self._to_send:
            self._to_send.cancel()
        self._to_send, self._received = self.loop.call_later(SECONDS_TO_SEND, self._time_out), 0
        self._account()

    def _time_out(self) -> None:
        if self._is_arriving and not (
            self.cycle and self.cycle.response_started and self.cycle.more_body
        ):
            self.transport.write(_TIMEOUT)
        self.transport.abort()

    def _account(self) -> None:
        """If too much is held, those who have kept the service waiting longest are dropped."""
        self._release()
        if self.transport.is_closing():
            return
        if size := self._received + self.transport.get_write_buffer_size():
            self._held[self] = size
            WithDeadlines._all_held += size
        while WithDeadlines._all_held > MOST_HELD:
            longest = next(iter(self._held))
            longest._release()
            longest.transport.abort()

    def _release(self) -> None:
        WithDeadlines._all_held -= self._held.pop(self, 0)
