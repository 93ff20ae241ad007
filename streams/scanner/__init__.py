"""Scanner exports: the file formats, and the watcher that follows a folder during a scan."""

from streams.scanner.conversion import convert
from streams.scanner.export import Export, read_export
from streams.scanner.watcher import Watcher
from streams.scanner.writer import ExportWriter

__all__ = ["Export", "ExportWriter", "Watcher", "convert", "read_export"]
