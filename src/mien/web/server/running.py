"""Runs an application on a port."""

import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import NamedTuple

import uvicorn
from starlette.types import ASGIApp

from mien.errors import InputError
from mien.web.server.guard import Guard


class Address(NamedTuple):
    """Where a running server can be reached."""

    url: str  # the page for observers or raters
    token: str  # the secret that opens the results

    @property
    def results(self) -> str:
        """The URL of the owner's page. The token is in the fragment, which browsers do not send, so no log holds it."""
        return f"{self.url}results#{self.token}"


def until_interrupted(
    server: AbstractContextManager[Address], ready: Callable[[Address], object] | None, who: str
) -> None:
    """Keep a server running until Ctrl+C. Call `ready` with its address, or else print that with the label `who`."""
    with suppress(KeyboardInterrupt), server as address:
        if ready:
            ready(address)
        else:
            print(f"{who}: {address.url}\nResults: {address.results}", flush=True)
        while True:
            time.sleep(60)


def listen(host: str, port: int) -> socket.socket:
    """Open a listening socket. Port 0 picks a free port."""
    if not host or not 0 <= port < 65536:
        raise InputError("--host must be an address, and --port from 0 to 65535")
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(f"cannot listen on {host}, port {port} ({cause}); choose another --port or --host") from error
    # Connections inherit this. Without it, each small reply waits for the browser's delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


@contextmanager
def running(app: ASGIApp, listener: socket.socket, names: Iterable[str] = ()) -> Iterator[str]:
    """Serve from a thread during the block, and give the URL. `names` are host names that requests may use."""
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = socket.gethostname()
    config = uvicorn.Config(
        Guard(app, [host, *names]),
        log_config=None,
        access_log=False,
        server_header=False,
        lifespan="off",
        ws="none",
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{port}/"
    finally:
        server.should_exit = True
        thread.join()
