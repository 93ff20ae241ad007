"""The keys folder: CurveZMQ pairs for the socket, and a certificate and token for the web."""

import datetime
import ipaddress
import os
import re
import secrets
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import msgspec
import zmq

from streams.errors import InputError

SERVICE_KEY = "service.key"
CLIENTS = "clients"
CERTIFICATE = "web-certificate.pem"
CERTIFICATE_KEY = "web-key.pem"
TOKEN = "web-token.txt"
CERTIFICATE_DAYS = 825  # the longest that every browser accepts

Z85 = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}\Z")]


class KeyFile(msgspec.Struct, omit_defaults=True):
    """The service's copy of a client's file needs only `public_key`."""

    public_key: Z85
    secret_key: Z85 | None = None
    service_key: Z85 | None = None


class ServiceKeys:
    """The service's secret key, and the clients that are listed in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.secret_key = (_read_key(folder / SERVICE_KEY).secret_key or "").encode()
        listed = (folder / CLIENTS).glob("*.key")
        self._listed = {_read_key(path).public_key.encode() for path in listed}
        if not self.secret_key or not self._listed:
            raise InputError(
                f"{folder} lacks the service's secret key or any client's key. "
                f"Run: rtdecode keys {folder}"
            )

    def callback(self, domain: str, key: bytes) -> bool:
        """Answers pyzmq's authenticator."""
        return key in self._listed


def web_token(folder: Path) -> str:
    token = _read(folder / TOKEN).decode("utf-8-sig", errors="replace").strip()
    if len(token) < 16:
        raise InputError(
            f"{folder / TOKEN} is too short. Delete it and run: rtdecode keys {folder}"
        )
    return token


def web_tls(folder: Path) -> ssl.SSLContext:
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(folder / CERTIFICATE, folder / CERTIFICATE_KEY)
    except OSError as error:
        raise InputError(
            f"{folder} has no usable certificate ({error}). Run: rtdecode keys {folder}"
        ) from None
    return context


def issue(folder: Path, clients: Sequence[str], hosts: Sequence[str]) -> list[Path]:
    """Writes whatever `folder` lacks, and returns the new files. Nothing is ever replaced."""
    for name in clients:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise InputError(f"{name!r} cannot name a client. Use letters, digits and dashes.")
    wanted: dict[Path, bytes] = {}
    service = _read_key(folder / SERVICE_KEY) if (folder / SERVICE_KEY).exists() else _new_pair()
    wanted[folder / SERVICE_KEY] = msgspec.json.encode(service)
    for name in clients:
        wanted[folder / CLIENTS / f"{name}.key"] = msgspec.json.encode(
            _new_pair(service.public_key)
        )
    wanted[folder / TOKEN] = secrets.token_urlsafe(32).encode()
    if not (folder / CERTIFICATE).exists():
        if (folder / CERTIFICATE_KEY).exists():
            raise InputError(f"For a new certificate, delete {folder / CERTIFICATE_KEY} too.")
        wanted[folder / CERTIFICATE], wanted[folder / CERTIFICATE_KEY] = _new_certificate(hosts)
    new = [path for path in wanted if not path.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / CLIENTS).mkdir(mode=0o700, exist_ok=True)
    for path in new:
        with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(wanted[path])
    return new


def _new_pair(service_key: str | None = None) -> KeyFile:
    public, secret = zmq.curve_keypair()
    return KeyFile(public.decode(), secret.decode(), service_key)


def _new_certificate(hosts: Sequence[str]) -> tuple[bytes, bytes]:
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec

    names: list[x509.GeneralName] = []
    for host in dict.fromkeys(["localhost", "127.0.0.1", "::1", *hosts]):
        try:
            names.append(x509.IPAddress(ipaddress.ip_address(host)))
        except ValueError:
            if not re.fullmatch(r"[\w.-]{1,253}", host, re.ASCII):
                raise InputError(f"{host!r} is neither a host name nor an IP address.") from None
            names.append(x509.DNSName(host))
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "rtdecode")])
    start = datetime.datetime.now(datetime.UTC) - datetime.timedelta(days=1)
    end = start + datetime.timedelta(days=CERTIFICATE_DAYS)
    certificate = (
        x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(start)
        .not_valid_after(end)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([x509.OID_SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return certificate.public_bytes(pem), secret


def _read_key(path: Path) -> KeyFile:
    try:
        return msgspec.json.decode(_read(path).decode("utf-8-sig"), type=KeyFile)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a key from `rtdecode keys`: {error}.") from None


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"{path} does not exist. Run: rtdecode keys {path.parent}")
    return path.read_bytes()
