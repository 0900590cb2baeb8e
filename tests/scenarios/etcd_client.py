"""A client of etcd's JSON gateway.

ports           prints two free ports
put PORT RATE   puts keys until it is stopped, and prints when each began and how long it took
"""

import base64
import http.client
import itertools
import json
import signal
import socket
import sys
import time


def print_free_ports() -> None:
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        print(first.getsockname()[1], second.getsockname()[1])


def put(connection: http.client.HTTPConnection, number: int) -> None:
    key, value = (base64.b64encode(text).decode() for text in (b"key%d" % (number % 1000), b"x" * 256))
    connection.request("POST", "/v3/kv/put", json.dumps({"key": key, "value": value}).encode())
    response = connection.getresponse()
    body = response.read()
    if response.status != http.client.OK:
        sys.exit(f"etcd refused a put: {response.status} {body!r}")


def put_steadily(port: int, rate: int) -> None:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    put(connection, 0)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    for number in itertools.count(1):
        began = time.time()
        put(connection, number)
        took = time.time() - began
        print(f"{began:.6f} {took:.6f}", flush=True)
        time.sleep(max(0, 1 / rate - took))


if sys.argv[1] == "ports":
    print_free_ports()
else:
    put_steadily(*map(int, sys.argv[2:]))
