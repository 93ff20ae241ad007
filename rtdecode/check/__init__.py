"""The check before a scan: would `rtdecode serve` work, with these settings, on this computer?"""

from rtdecode.check.finding import Finding
from rtdecode.check.suite import check

__all__ = ["Finding", "check"]
