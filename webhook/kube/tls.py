"""Whom a connection trusts, and the certificate that it shows."""

import ssl
import tempfile
from pathlib import Path


def tls_context(authorities: bytes = b"", *, key_pair: bytes = b"", verify: bool = True) -> ssl.SSLContext:
    """Trusts the PEM `authorities`, or else the system's, as Go does. Raises ValueError or ssl.SSLError.

    Go takes any certificate in the bundle as an anchor, and asks for no key identifiers, which older CAs lack.
    From Python 3.13, `create_default_context` does: https://docs.python.org/3/library/ssl.html#ssl.VERIFY_X509_STRICT
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif authorities:
        context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
    else:
        context.load_default_certs()
    if key_pair:
        with tempfile.TemporaryDirectory() as folder:  # OpenSSL takes a key only from a file
            path = Path(folder, "client.pem")
            path.write_bytes(key_pair)
            context.load_cert_chain(path, password=b"")
    return context
