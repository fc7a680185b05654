"""TLS contexts: whom a connection trusts, and the certificate that it shows."""

import ssl
import tempfile
from pathlib import Path
from typing import Any


class _Socket(ssl.SSLSocket):
    def send(self, data: Any, flags: int = 0) -> int:
        """A write to a peer that has gone leaves its error with the thread, whose next read on any connection fails.

        Making a TLS object clears it. https://github.com/python/cpython/issues/148594
        """
        try:
            return super().send(data, flags)
        except OSError:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_side=True)
            raise


def _context(protocol: int) -> ssl.SSLContext:
    context = ssl.SSLContext(protocol)
    context.sslsocket_class = _Socket
    return context


def server_context(key_pair: bytes) -> ssl.SSLContext:
    """Raises ssl.SSLError."""
    context = _context(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    _load(context, key_pair)
    return context


def client_context(authorities: bytes = b"", *, key_pair: bytes = b"", verify: bool = True) -> ssl.SSLContext:
    """Trusts the PEM `authorities`, or else the system's, as Go does. Raises ValueError or ssl.SSLError.

    Go takes any certificate in the bundle as an anchor, and asks for no key identifiers, which older CAs lack.
    From Python 3.13, `create_default_context` does: https://docs.python.org/3/library/ssl.html#ssl.VERIFY_X509_STRICT
    """
    context = _context(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authorities:
        context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if key_pair:
        _load(context, key_pair)
    return context


def _load(context: ssl.SSLContext, key_pair: bytes) -> None:
    with tempfile.TemporaryDirectory() as folder:  # OpenSSL takes a key only from a file
        path = Path(folder, "pair.pem")
        path.write_bytes(key_pair)
        context.load_cert_chain(path, password=b"")
