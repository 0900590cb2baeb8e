"""A mock of one S3 bucket, on loopback, which serves a folder."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

MODIFIED = "2026-12-25T00:00:00Z"


class Bucket(ThreadingHTTPServer):
    """It is called `evidence`. While `flowing` is clear, a request for events waits."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Request)
        self.folder, self.listings = folder, 0
        self.flowing, self.is_stalled = threading.Event(), threading.Event()
        self.flowing.set()
        self.settings = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_port}",
            "AWS_ACCESS_KEY_ID": "reader",
            "AWS_SECRET_ACCESS_KEY": "secret",
            "AWS_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, url):
        if "list-type=2" in url.query:
            self.listings += 1
            keys = "".join(
                f"<Contents><Key>{path.relative_to(self.folder)}</Key><Size>{path.stat().st_size}</Size>"
                f"<LastModified>{MODIFIED}</LastModified></Contents>"
                for path in self.folder.rglob("*.parquet")
            )
            return 200, f"<ListBucketResult>{keys}</ListBucketResult>".encode()
        if url.path.endswith(".block.parquet") and not self.flowing.is_set():
            self.is_stalled.set()
            self.flowing.wait()
        path = self.folder / unquote(url.path).removeprefix("/evidence/")
        return (200, path.read_bytes()) if path.is_file() else (404, b"")


class Request(BaseHTTPRequestHandler):
    def do_GET(self):
        is_signed = "Credential=reader/" in self.headers.get("Authorization", "")
        status, body = self.server.answer(urlsplit(self.path)) if is_signed else (403, b"")
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
