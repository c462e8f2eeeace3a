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
def serve(page=""):
    """Serve `page` at / and tiles at /tiles/z/x/y. Yield the address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            is_tile = self.path.startswith("/tiles/")
            self.send_response(200 if is_tile or self.path == "/" else 404)
            self.send_header("Content-Type", "image/png" if is_tile else "text/html")
            self.end_headers()
            self.wfile.write(_tile(self.path) if is_tile else page.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
