"""Checks of this computer: its ports, its keys and its disk."""

import datetime
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator

from rtdecode.check.finding import Finding
from rtdecode.check.sample import Sample
from rtdecode.monitor import WebSettings
from rtdecode.monitor.access import access_for, certificate, certified_hosts
from rtdecode.monitor.hosting import listen
from rtdecode.monitor.settings import DEFAULT_WEB_PORT
from rtdecode.service import ServiceSettings
from streams.errors import InputError
from streams.keys import CERTIFICATE_KEY, SERVICE_KEY, TOKEN, ServiceKeys
from streams.router import is_loopback

RENEW_DAYS = 30
LEAST_HOURS, AMPLE_HOURS = 1.0, 4.0
ASSUMED_BYTES_PER_SECOND = 1e6  # about a 96×96×56 volume a second
OUTPUT_BYTES_PER_SECOND = 1e4


def check_ports(settings: ServiceSettings, web: WebSettings) -> Iterator[Finding]:
    yield _port("Port", settings.host, settings.port, "--port")
    port = DEFAULT_WEB_PORT if web.port is None else web.port
    if port and port == settings.port:
        yield Finding("Web port", "FAIL", "It is the same as --port. Choose another --web-port.")
    else:
        finding = _port("Web port", settings.host, port, "--web-port")
        # Unless it was asked for, the service takes another.
        yield (
            finding._replace(grade="warn")
            if finding.grade != "ok" and web.port is None
            else finding
        )


def _port(subject: str, host: str, port: int, option: str) -> Finding:
    try:
        listen(host, port, option).close()
    except InputError as error:
        return Finding(subject, "FAIL", str(error))
    return Finding(subject, "ok", f"{port or 'A port'} is free on {host}.")


def check_keys(settings: ServiceSettings, web: WebSettings) -> Finding:
    keys, host = settings.keys, settings.host
    if keys is None and is_loopback(host):
        return Finding("Keys", "ok", "None are needed, since only this computer can connect.")
    try:
        access = access_for(host, keys, web)
        assert keys is not None
        ServiceKeys(keys)
    except (InputError, OSError) as error:
        return Finding("Keys", "FAIL", str(error))
    if access.tls:
        renew = f"Delete both .pem files in {keys}, and run: rtdecode keys {keys} --host ADDRESS"
        ends = certificate(keys).not_valid_after_utc
        if (days := (ends - datetime.datetime.now(datetime.UTC)).days) < RENEW_DAYS:
            text = f"The certificate's last day is {ends:%Y-%m-%d}. {renew}"
            return Finding("Keys", "FAIL" if days < 0 else "warn", text)
        if host not in ("0.0.0.0", "::", *certified_hosts(keys)):
            return Finding("Keys", "warn", f"The certificate does not name {host}. {renew}")
    for secret in (keys / name for name in (SERVICE_KEY, TOKEN, CERTIFICATE_KEY)):
        if os.name == "posix" and secret.exists() and secret.stat().st_mode & stat.S_IROTH:
            return Finding("Keys", "warn", f"Anyone can read {secret}. Run: chmod -R go= {keys}")
    return Finding("Keys", "ok", f"Those in {keys} are usable.")


def check_disk(settings: ServiceSettings, sample: Sample | None) -> Finding:
    assert settings.record is not None
    folder, elsewhere = settings.record.resolve(), "choose another folder with --record."
    try:
        existing = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=existing).close()
        free = shutil.disk_usage(existing).free
    except OSError as error:
        return Finding(
            "Disk", "FAIL", f"{folder} cannot be written ({error.strerror}): {elsewhere}"
        )
    rate = sample.volumes[0].nbytes / (sample.tr or 1.0) if sample else ASSUMED_BYTES_PER_SECOND
    hours = free / (rate + OUTPUT_BYTES_PER_SECOND) / 3600
    text = f"{free / 1e9:.1f} GB are free in {folder}, for about {hours:,.1f} hours of scanning."
    if hours >= AMPLE_HOURS:
        return Finding("Disk", "ok", text)
    return Finding(
        "Disk", "FAIL" if hours < LEAST_HOURS else "warn", f"{text} Free some, or {elsewhere}"
    )
