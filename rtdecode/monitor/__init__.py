"""The service on the web: the operator's monitor, and the gateway for tutors in other languages."""

from rtdecode.monitor.hosting import Monitor
from rtdecode.monitor.settings import WebSettings

__all__ = ["Monitor", "WebSettings"]
