"""Starting the dashboard. The only module of `core` that touches Streamlit."""

import os
import tomllib
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlsplit

from core.exceptions import InputError


def launch_dashboard(
    port: int | None = None,
    address: str | None = None,
    open_browser: bool = True,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Serve the dashboard until interrupted, with the settings in `.streamlit` beside `app.py`.

    Parameters
    ----------
    port : int, optional
        The port to listen on. By default, the first free port from 8501.
    address : str, optional
        The address to bind. By default, loopback.
    open_browser : bool
        Whether to open the dashboard in the default browser.
    allowed_hosts : sequence of str
        Further names to accept in the Host header. "*.example.org" matches every subdomain.

    Raises
    ------
    InputError
        If an entry of `allowed_hosts` contains no host name.
    """
    from streamlit.web.cli import main

    package = Path(__file__).resolve().parents[1]
    installed = package / "_dashboard" / "app.py"
    script = installed if installed.exists() else package.parent / "app.py"
    options = {"port": port, "address": address, "headless": None if open_browser else "true"}
    flags = [f"--server.{name}={value}" for name, value in options.items() if value is not None]
    if allowed_hosts:
        # The flag replaces the configured list, so that list is repeated.
        hostnames = [*_read_configured_hosts(script.parent), *map(_parse_hostname, allowed_hosts)]
        flags += [f"--server.allowedHosts={hostname}" for hostname in hostnames]
    main(["run", str(script), *flags], prog_name="spectrasift")


def _read_configured_hosts(app_directory: Path) -> list[str]:
    config = tomllib.loads((app_directory / ".streamlit" / "config.toml").read_text(encoding="utf-8"))
    return [*config["server"]["allowedHosts"], *os.environ.get("STREAMLIT_SERVER_ALLOWED_HOSTS", "").split()]


def _parse_hostname(host: str) -> str:
    """Strip the scheme, port and path, with which a `server.allowedHosts` entry would never match."""
    try:
        hostname = urlsplit(host if "//" in host else f"//{host}").hostname
    except ValueError:
        hostname = None
    if not hostname:
        raise InputError(f"--allow-host needs a host name, such as spectra.example.org, not {host!r}.")
    return hostname
