"""A web service on pgbench's tables. One route makes many quick queries, and one a slow scan.

Usage: accounts.py CONNECTION_STRING. It prints "ready" and its port, which is on loopback.
"""

import ctypes
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ROWS_RETURNED = 2
QUERIES = {
    "/balances": [f"select abalance from pgbench_accounts where aid = {n}" for n in range(100)],
    "/overdrawn": ["select count(*) from pgbench_accounts where abalance < 0"],
}

libpq = ctypes.CDLL("libpq.so.5")
libpq.PQconnectdb.restype = libpq.PQexec.restype = ctypes.c_void_p


class Handler(BaseHTTPRequestHandler):
    """Serves one client, with a connection to the database of its own."""

    protocol_version = "HTTP/1.1"

    def setup(self) -> None:
        super().setup()
        self.database = ctypes.c_void_p(libpq.PQconnectdb(sys.argv[1].encode()))

    def ask(self, query: str) -> bool:
        result = ctypes.c_void_p(libpq.PQexec(self.database, query.encode()))
        status = libpq.PQresultStatus(result)
        libpq.PQclear(result)
        return bool(status == ROWS_RETURNED)

    def do_GET(self) -> None:
        self.send_response_only(204 if all(map(self.ask, QUERIES[self.path])) else 500)
        self.end_headers()


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print("ready", server.server_port, flush=True)
server.serve_forever()
