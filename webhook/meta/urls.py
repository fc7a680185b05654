"""Reading a URL. Whatever judges one uses the same parser as the request, so they cannot disagree about its host."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from urllib3.util import Url


def parse_url(text: str) -> "Url":
    """Raises ValueError, which may repeat the URL."""
    # Here, because the library is slow to import, and most policies name no URL.
    from urllib3 import util

    return util.parse_url(text)
