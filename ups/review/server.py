"""Serve a project's review page on the loopback interface."""

import logging
import secrets
import socket
import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import uvicorn

from ups.artifacts.paths import ProjectPaths
from ups.errors import ProjectError
from ups.review.app import create_app
from ups.review.service import ReviewService

LOOPBACK_ADDRESS = "127.0.0.1"


def serve_project(
    root: Path,
    *,
    port: int = 0,
    open_browser: bool = True,
    on_ready: Callable[[str], None] | None = None,
) -> None:
    """Serve the review page until the process is interrupted.

    A project whose samples are not decoded yet is prepared in the background first.

    Args:
        root: The project directory.
        port: The TCP port, or 0 for any free port.
        open_browser: Whether to open the page in the default browser.
        on_ready: Called with the page's URL, which contains the access token, once the server
            accepts connections. By default the URL is logged.

    Raises:
        ProjectError: `root` is not a project, or `port` is unavailable.
    """
    paths = ProjectPaths(root.resolve())
    if not paths.params.is_file():
        raise ProjectError(f"{paths.root} has no params.yaml. Create a project with `ups init`.")
    try:
        listener = socket.create_server((LOOPBACK_ADDRESS, port))
    except (OSError, OverflowError) as error:
        raise ProjectError(f"Cannot listen on port {port} ({error}). Use another --port.") from None
    with listener, suppress(KeyboardInterrupt):
        # Accepted connections inherit this. Without it, small responses wait 40 ms for an ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        service = ReviewService(paths)
        if service.snapshot is None:
            with suppress(ProjectError):  # a run that is in progress decodes the samples too
                service.start_run()
        token = secrets.token_urlsafe(24)
        url = f"http://{LOOPBACK_ADDRESS}:{listener.getsockname()[1]}/?token={token}"
        (on_ready or logging.getLogger("ups").warning)(url)
        if open_browser:  # in a thread, because a text-mode browser blocks
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        config = uvicorn.Config(
            create_app(service, token), lifespan="off", log_config=None, access_log=False
        )
        uvicorn.Server(config).run(sockets=[listener])
