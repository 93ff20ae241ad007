"""What `rtdecode serve` is told."""

from dataclasses import dataclass
from pathlib import Path

from streams.client import DEFAULT_PORT


@dataclass(frozen=True, kw_only=True)
class ServiceSettings:
    """Port 0 takes a free port. With `record=None` nothing is stored and nothing resumes."""

    host: str = "127.0.0.1"
    port: int = DEFAULT_PORT
    keys: Path | None = None
    record: Path | None = Path("recordings")
    watch: Path | None = None
    dummy_volumes: int = 0
    file_events: bool = True
