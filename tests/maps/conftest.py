import socket

import matplotlib
import pytest
from matplotlib import pyplot

matplotlib.use("agg")


@pytest.fixture(autouse=True)
def no_network_and_no_leftover_figures(monkeypatch):
    """Only the tests' own server on localhost can be looked up."""
    look_up = socket.getaddrinfo

    def only_localhost(host, *arguments, **keywords):
        if host != "127.0.0.1":
            pytest.fail(f"The map tried to reach {host}.")
        return look_up(host, *arguments, **keywords)

    monkeypatch.setattr(socket, "getaddrinfo", only_localhost)
    yield
    pyplot.close("all")
