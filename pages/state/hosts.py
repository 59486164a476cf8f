"""Validation of the Host and Origin headers of every request."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send
from streamlit import config
from streamlit.web.server.starlette.starlette_websocket import is_host_allowed

# These domains cannot be registered in public DNS, so an external site cannot rebind them.
_PRIVATE_DOMAIN_SUFFIXES = (".local", ".internal", ".home.arpa")
_POLICY_VIOLATION_CLOSE_CODE = 1008
_REJECTION_MESSAGE = (
    "SpectraSift does not answer to this host name. To allow it, start the server with --allow-host NAME."
)


class RequestGuard:
    """ASGI middleware that rejects unknown Host headers (DNS rebinding) and cross-origin WebSockets.

    Streamlit applies `server.allowedHosts` to WebSockets only, and it queries an external service for the
    public IP address before it rejects a cross-origin WebSocket.

    Parameters
    ----------
    app : ASGIApp
        The application that receives the accepted requests.
    """

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        is_listed = is_host_allowed(host)
        is_accepted = is_listed or _is_bind_address_name(
            host, config.get_option("server.address") or "0.0.0.0"
        )
        if scope["type"] == "http":
            handler = self.app if is_accepted else PlainTextResponse(_REJECTION_MESSAGE, status_code=403)
            await handler(scope, receive, send)
        elif is_accepted and _is_same_origin(headers):
            await self.app(scope if is_listed else _rewrite_to_localhost(scope), receive, send)
        else:
            await send({"type": "websocket.close", "code": _POLICY_VIOLATION_CLOSE_CODE})


def _is_same_origin(headers: Headers) -> bool:
    return "origin" not in headers or headers["origin"].partition("://")[2] == headers.get("host")


def _parse_ip_address(hostname: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(hostname)
    except ValueError:
        return None


def _is_bind_address_name(host: str, bind_address: str) -> bool:
    """Whether the Host header `host` can denote a server on `bind_address`. Performs no DNS query."""
    try:
        hostname = (urlsplit(f"//{host}").hostname or "").rstrip(".")
    except ValueError:
        return False
    if hostname == bind_address.lower():
        return True
    bind_ip = _parse_ip_address(bind_address)
    if not hostname or bind_address == "localhost" or (bind_ip is not None and bind_ip.is_loopback):
        return False
    return (
        _parse_ip_address(hostname) is not None
        or "." not in hostname
        or hostname.endswith(_PRIVATE_DOMAIN_SUFFIXES)
        or hostname.partition(".")[0] == socket.gethostname().lower().partition(".")[0]
    )


def _rewrite_to_localhost(scope: Scope) -> Scope:
    """Adapt a validated handshake to `server.allowedHosts`, whose patterns cannot match any IP address."""
    rewritten = dict(scope)
    headers = MutableHeaders(scope=rewritten)
    headers["host"] = "localhost"
    del headers["origin"]
    return rewritten
