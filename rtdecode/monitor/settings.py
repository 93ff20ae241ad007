"""What the web server is told. It takes its host and keys from the service."""

from dataclasses import dataclass
from pathlib import Path

DEFAULT_WEB_PORT = 8570


@dataclass(frozen=True, kw_only=True)
class WebSettings:
    """Port 0 takes a free port, and None the default one if it is free.

    `token` stands in for the stored one. `page` is an HTML file to serve at /page. `origins` are
    other sites whose pages may connect, given the token.
    """

    port: int | None = None
    token: str | None = None
    page: Path | None = None
    origins: tuple[str, ...] = ()
