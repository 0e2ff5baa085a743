"""What every client needs to know of a host."""

import ipaddress


def is_loopback(host: str) -> bool:
    """Whether the host is this machine, which no proxy can reach."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
