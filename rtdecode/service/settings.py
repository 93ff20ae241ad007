"""What `rtdecode serve` is told."""

from dataclasses import dataclass
from pathlib import Path

from streams.client import DEFAULT_PORT
from streams.errors import InputError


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

    def __post_init__(self) -> None:
        # A watcher that opened the recording would also drop this process's locks on it.
        if (
            self.record
            and self.watch
            and self.record.resolve().is_relative_to(self.watch.resolve())
        ):
            raise InputError(
                f"{self.record} is inside the export folder, which is never written to. "
                "Choose another folder with --record."
            )
