"""One connection's failure is its own."""

import socket
import ssl
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.unit.kube.chains import Chain
from webhook.kube.tls import client_context, server_context


def connected():
    """A client's and a server's end, with nothing left of the handshake to read."""
    chain, (near, far) = Chain(), socket.socketpair()
    serving = server_context(chain.leaf.pem + chain.leaf.key_pem)
    with ThreadPoolExecutor(1) as pool:
        accepted = pool.submit(serving.wrap_socket, far, server_side=True)
        client = client_context(chain.leaf.pem).wrap_socket(near, server_hostname="127.0.0.1")
    server = accepted.result()
    server.sendall(b".")
    client.recv(1)
    return client, server


@pytest.mark.parametrize("writer", [0, 1], ids=["client", "server"])
def test_a_write_to_a_peer_that_has_gone_does_not_fail_the_threads_next_read(writer):
    broken, (client, server) = connected(), connected()
    with broken[0], broken[1], client, server:
        broken[1 - writer].close()
        with pytest.raises((ConnectionError, ssl.SSLEOFError)):
            broken[writer].sendall(b"too late")

        client.setblocking(False)
        with pytest.raises(ssl.SSLWantReadError):
            client.recv(1)
