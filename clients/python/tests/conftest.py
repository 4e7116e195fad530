import os
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest
from loopback_proxy import Proxy, forward
from server import REPOSITORY, TOKEN, serve
from tunnel import Certificate, Tunnel

from rollout_store import RolloutClient
from rollout_store._http import awaiting, blocking
from rollout_store._write import outbox


def pytest_addoption(parser):
    parser.addoption("--https", action="store_true", help="go over HTTPS with a private authority, through HTTPS_PROXY")
    parser.addoption("--no-skips", action="store_true", help="fail if a test is skipped for a missing package")


def pytest_sessionfinish(session):
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and session.config.getoption("--no-skips"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(scope="session")
def server_url(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("server")) as url:
        yield url


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("certificate"))


@pytest.fixture(scope="session")
def tunnel():
    with Tunnel() as running:
        yield running


@pytest.fixture(scope="session")
def tls(request):
    """The certificate, if the tests go over HTTPS."""
    return request.getfixturevalue("certificate") if request.config.getoption("--https") else None


@pytest.fixture
def url(server_url, tls):
    if tls:
        with Proxy(server_url, tls) as front:
            yield front.url
    else:
        yield server_url


@pytest.fixture(autouse=True)
def environment(url, tls, tunnel, monkeypatch):
    monkeypatch.setenv("ROLLOUT_URL", url)
    monkeypatch.setenv("ROLLOUT_TOKEN", TOKEN)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    if tls:
        monkeypatch.setenv("HTTPS_PROXY", tunnel.url)
        monkeypatch.setenv("ROLLOUT_CA_FILE", tls.file)


@pytest.fixture(autouse=True)
def spool_dir(tmp_path, monkeypatch):
    monkeypatch.setenv("ROLLOUT_SPOOL_DIR", str(tmp_path / "spool"))
    return tmp_path / "spool"


@pytest.fixture(autouse=True)
def kill(monkeypatch):
    """Ends the writers made so far, as the end of their process would. Otherwise they would try for ever."""
    made, make = [], outbox.Outbox.__init__
    monkeypatch.setattr(outbox.Outbox, "__init__", lambda self, *given: (make(self, *given), made.append(self))[0])

    def stop():
        while made:
            made.pop().stop()

    yield stop
    stop()


@pytest.fixture
def sync(kill, tls):
    """Runs `rollout-store sync`, once the writers are gone."""

    def run(url, *arguments, **settings):
        kill()
        trust = {"NODE_EXTRA_CA_CERTS": tls.file} if tls else {}
        command = ["node", "--import", "tsx", "bin/rollout-store.ts", "--url", url, "sync", *arguments]
        environment = {**os.environ, **trust, **settings}
        return subprocess.run(command, cwd=REPOSITORY, env=environment, text=True, capture_output=True, timeout=120)

    return run


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The pauses between tries, noted in place of being taken."""
    noted = []

    async def note(secs):
        noted.append(secs)

    monkeypatch.setattr(blocking, "sleep", noted.append)
    monkeypatch.setattr(awaiting, "sleep", note)
    return noted


@pytest.fixture
def store(environment):
    return RolloutClient().create_store(f"run-{uuid4().hex}")


@pytest.fixture
def proxy(server_url, tls):
    with Proxy(server_url, tls) as running:
        yield running


@pytest.fixture
def proxied(proxy, store):
    """The same store, through the proxy."""
    return RolloutClient(proxy.url, retries=3).store(store.name)


@pytest.fixture
def http(server_url):
    """A request that does not go through the client."""

    def send(method, path, body=None, headers=None):
        status, _, reply = forward(
            server_url, method, f"/api/v1{path}", body, {"Authorization": f"Bearer {TOKEN}", **(headers or {})}
        )
        assert status < 300, reply
        return reply

    return send
