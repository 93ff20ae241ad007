"""Who may use the web server: the token, the names it answers to, and the sites it trusts."""

import logging
import os
import secrets
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from rtdecode.monitor.settings import WebSettings
from streams.errors import InputError
from streams.keys import CERTIFICATE, TOKEN, web_tls, web_token
from streams.router import is_loopback

if TYPE_CHECKING:
    from cryptography import x509

TOKEN_VARIABLE = "RTDECODE_TOKEN"
MIN_TOKEN_LENGTH = 16
DEFAULT_PORTS = {"http": 80, "https": 443}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Access:
    """`hosts` are the server's names besides loopback's. It has `tls` unless it is on loopback."""

    token: str
    tls: ssl.SSLContext | None
    hosts: frozenset[str]
    origins: frozenset[str]

    @property
    def scheme(self) -> str:
        return "https" if self.tls else "http"

    def knows_host(self, header: str) -> bool:
        """A foreign name that leads here would make that site's pages look like ours."""
        try:
            name = urlsplit(f"//{header}").hostname or ""
        except ValueError:
            return False
        return is_loopback(name) or name in self.hosts

    def trusts_origin(self, origin: str, host: str) -> bool:
        return origin == f"{self.scheme}://{host}" or origin in self.origins

    def is_token(self, offered: str) -> bool:
        return secrets.compare_digest(offered.encode(errors="replace"), self.token.encode())


def access_for(host: str, keys: Path | None, settings: WebSettings) -> Access:
    origins = frozenset(map(_origin, settings.origins))
    if keys is None and not is_loopback(host):
        raise InputError(
            f"Other computers could reach {host}. Run `rtdecode keys`, and add --keys."
        )
    token = settings.token or (web_token(keys) if keys else _own_token())
    if len(token) < MIN_TOKEN_LENGTH:
        raise InputError(f"The web token needs {MIN_TOKEN_LENGTH} characters or more.")
    if keys is None or is_loopback(host):
        return Access(token, None, frozenset(), origins)
    return Access(token, web_tls(keys), frozenset([host, *certified_hosts(keys)]), origins)


def certificate(keys: Path) -> "x509.Certificate":
    from cryptography import x509

    return x509.load_pem_x509_certificate((keys / CERTIFICATE).read_bytes())


def certified_hosts(keys: Path) -> list[str]:
    from cryptography import x509

    return [
        str(name.value).lower()
        for extension in certificate(keys).extensions
        if isinstance(extension.value, x509.SubjectAlternativeName)
        for name in extension.value
    ]


def _own_token() -> str:
    """The user's token for loopback. It is kept, so that open pages outlive a restart."""
    if chosen := os.environ.get(TOKEN_VARIABLE):
        return chosen
    token = secrets.token_urlsafe(24)
    try:
        path = Path.home() / ".rtdecode" / TOKEN
        if path.exists() and (kept := path.read_text(errors="replace").strip()):
            return kept
        path.parent.mkdir(mode=0o700, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(token)
    except (OSError, RuntimeError) as error:  # no home to write in
        log.warning("The web token cannot be kept (%s). Set %s to keep one.", error, TOKEN_VARIABLE)
    return token


def _origin(address: str) -> str:
    """The site of `address`, spelled as a browser sends it."""
    try:
        parts = urlsplit(address.strip().lower())
        if parts.scheme in DEFAULT_PORTS and parts.hostname and "*" not in parts.netloc:
            usual = parts.port == DEFAULT_PORTS[parts.scheme]
            return f"{parts.scheme}://{parts.netloc.rpartition(':')[0] if usual else parts.netloc}"
    except ValueError:
        pass
    raise InputError(
        f"--allow-origin takes one site, such as http://localhost:8000, not {address}."
    )
