"""A web server on localhost, for pages and tiles."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO

from PIL import Image

# The colour of each quarter of the world, by (is east, is south).
QUARTER_COLORS = {
    (0, 0): (255, 200, 200),
    (1, 0): (200, 255, 200),
    (0, 1): (200, 200, 255),
    (1, 1): (255, 255, 150),
}


def _tile(path):
    zoom, x, y = map(int, path.removeprefix("/tiles/").split("/"))
    image = BytesIO()
    Image.new("RGB", (256, 256), QUARTER_COLORS[2 * x >> zoom, 2 * y >> zoom]).save(image, "png")
    return image.getvalue()


@contextmanager
def serve(page="", headers=None, requests=None):
    """Serve `page` at / and tiles at /tiles/z/x/y, with these `headers`. Yield the address.

    The headers of each request for a tile or a datum grid are added to the list `requests`.
    """
    headers = headers or {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_tile = self.path.startswith("/tiles/")
            if (is_tile or self.path.endswith(".tif")) and requests is not None:
                requests.append(self.headers)
            unchanged = "ETag" in headers and self.headers["If-None-Match"] == headers["ETag"]
            self.send_response(304 if unchanged else 200 if is_tile or self.path == "/" else 404)
            for name, value in {"Content-Type": "image/png" if is_tile else "text/html", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if not unchanged:
                self.wfile.write(_tile(self.path) if is_tile else page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
