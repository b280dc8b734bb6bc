"""Stands before a local server and spoils its answers. usage: relay.py PORT CONTROL_FILE

While the file is empty, answers pass. If it says "slow" each is late, and any other text is sent in
their place. The port that the relay listens on goes to standard error.
"""

import asyncio
import contextlib
import pathlib
import sys


async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, spoil: bool) -> None:
    with contextlib.suppress(ConnectionError), contextlib.closing(sink):
        while data := await source.read(1 << 20):
            control = pathlib.Path(sys.argv[2]).read_bytes() if spoil else b""
            if control == b"slow":
                await asyncio.sleep(0.5)
            elif control:
                data = control
            sink.write(data)
            await sink.drain()


async def relay(from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
    from_server, to_server = await asyncio.open_connection("127.0.0.1", int(sys.argv[1]))
    await asyncio.gather(copy(from_client, to_server, False), copy(from_server, to_client, True))


async def main() -> None:
    server = await asyncio.start_server(relay, "127.0.0.1", 0)
    print(server.sockets[0].getsockname()[1], file=sys.stderr, flush=True)
    await server.serve_forever()


asyncio.run(main())
