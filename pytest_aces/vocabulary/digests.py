"""Short names for contents."""

from __future__ import annotations

import hashlib


def digest(data: bytes) -> str:
    """Stored results and answers hold these, so the formula must stay as it is."""
    return hashlib.sha256(data).hexdigest()[:32]
