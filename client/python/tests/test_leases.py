"""Look up, lease and hand in."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

import cujit
import pytest
from support import eventually


@pytest.fixture(params=["local", "grpc"])
def served(request, start_daemon, tmp_path):
    """A daemon and a client of it. Over TCP it takes a token to be somebody."""
    (token := tmp_path / "token").write_text("secret-of-the-test")
    daemon = start_daemon("--client-timeout=2s", f"--token-file={token}")
    address = daemon.unix if request.param == "local" else daemon.tcp
    with cujit.Client(address, token_file=token) as client:
        yield daemon, client


def waiting_for(daemon, pool, client):
    waiter = pool.submit(client.look_up, "mine")
    eventually(lambda: daemon.stats()["workers"]["waiting"] == 2)
    return waiter


def test_what_is_handed_in_is_found_under_the_same_key_only(served):
    _, client = served
    key = {"build": "1", "arguments": ["-x", b"\xff"], "inputs": {"a": b"\0", "b": "é"}}
    made = client.look_up("mine", **key).hand_in({"out": b"\0\xff", "empty": ""}, log="said")
    assert (made.outputs, made.log, made.cache) == (
        {"out": b"\0\xff", "empty": b""},
        "said",
        "miss",
    )
    found = client.look_up("mine", **key | {"inputs": {"b": "é", "a": b"\0"}})
    assert (found, found.cache) == (made, "hit")
    for change in ({"build": "2"}, {"arguments": ["-x"]}, {"inputs": {"a": b"\1", "b": "é"}}):
        assert isinstance(client.look_up("mine", **key | change), cujit.Lease)


def test_others_wait_for_as_long_as_the_lease_is_held(served):
    daemon, client = served
    with ThreadPoolExecutor() as pool, client.look_up("mine") as lease:
        waiter = waiting_for(daemon, pool, client)
        time.sleep(3)  # Longer than the daemon bears silence.
        lease.hand_in({"out": b"made"}, store=False)
    assert (waiter.result().outputs, waiter.result().cache) == ({"out": b"made"}, "joined")
    assert isinstance(client.look_up("mine"), cujit.Lease)
    with pytest.raises(cujit.RequestError, match="already ended"):
        lease.hand_in({})


def test_a_lease_that_is_dropped_goes_to_one_who_waits(served):
    daemon, client = served
    with ThreadPoolExecutor() as pool:
        lease = client.look_up("mine")
        waiter = waiting_for(daemon, pool, client)
        del lease
    assert waiter.result().hand_in({"out": b"second"}).cache == "miss"


def test_a_mistake_is_named(served):
    _, client = served
    with pytest.raises(cujit.RequestError, match="lower-case"):
        client.look_up("Mine")
    with client.look_up("mine") as lease:
        with pytest.raises(TypeError, match="outputs must be a mapping"):
            lease.hand_in(b"bare")
        assert lease.hand_in({"out": b""}).outputs == {"out": b""}


def test_asyncio_has_it_too(daemon):
    async def twice():
        async with cujit.AsyncClient(daemon.unix) as client:
            (await client.look_up("async")).hand_in({"out": b"made"})
            return await client.look_up("async")

    assert asyncio.run(twice()).outputs == {"out": b"made"}
