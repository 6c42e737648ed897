"""A web server in which a silent client holds up nobody.

cheroot shakes hands in the one thread that accepts, and gives each new connection a worker. A
browser opens connections before it needs them, so here they wait in the selector until they speak.
"""

import os
import socket
import ssl
from contextlib import suppress
from typing import Any

from cheroot import wsgi
from cheroot.server import HTTPConnection
from cheroot.ssl.builtin import BuiltinSSLAdapter

_USE_HTTPS = b"HTTP/1.0 400 Bad Request\r\n\r\nStart this address with https://\n"


class LaterHandshake(BuiltinSSLAdapter):
    def wrap(self, sock: socket.socket) -> tuple[ssl.SSLSocket, dict[str, str]]:
        wrapped = self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)
        return wrapped, {"wsgi.url_scheme": "https", "HTTPS": "on"}


class _Connection(HTTPConnection):
    _has_shaken_hands = False

    def communicate(self) -> bool:
        """Returns whether to keep it, until it next speaks."""
        if self._has_shaken_hands or not isinstance(self.socket, ssl.SSLSocket):
            return bool(super().communicate())  # type: ignore[no-untyped-call]
        self.socket.setblocking(False)
        try:
            self.socket.do_handshake()
            self._has_shaken_hands = True
        except ssl.SSLWantReadError:
            pass
        except OSError as error:
            if isinstance(error, ssl.SSLError) and error.reason == "HTTP_REQUEST":
                with suppress(OSError):
                    os.read(self.socket.fileno(), 2**16)  # left unread, it would reset the link
                    os.write(self.socket.fileno(), _USE_HTTPS)
            return False
        self.socket.settimeout(self.server.timeout)
        return True


class Server(wsgi.Server):
    ConnectionClass = _Connection

    def process_conn(self, conn: Any) -> None:
        if conn.last_used is None:
            self.put_conn(conn)
        else:
            super().process_conn(conn)
