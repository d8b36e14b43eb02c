"""Cameras on loopback, which speak MJPEG over HTTP or H.264 over RTSP, and want a password."""

import base64
import re
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import count

import av

from helpers.media import encoded, scene

PASSWORD = "s3cr@t/#x"


class _Camera(socketserver.StreamRequestHandler):
    def handle(self):
        with suppress(OSError):
            while request := "".join(iter(lambda: self.rfile.readline().decode().lstrip("\r\n"), "")):
                self.answer(request, base64.b64encode(f"me:{PASSWORD}".encode()).decode() in request)

    def numbers(self):
        """Each frame's number, at 50 a second, until the test drops the connection."""
        server = self.server
        server.connections += 1
        for number in count():
            if server.drop.is_set() or server.is_over:
                server.drop.clear()
                raise ConnectionAbortedError
            server.sent += 1
            yield number
            time.sleep(0.02)


class Mjpeg(_Camera):
    scheme = "http"

    def answer(self, request, is_known):
        if not is_known:
            self.wfile.write(b'HTTP/1.0 401 No\r\nWWW-Authenticate: Basic realm="a"\r\nConnection: close\r\n\r\n')
            raise ConnectionAbortedError
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: multipart/x-mixed-replace; boundary=frame\r\n\r\n")
        for _ in self.numbers():
            jpeg = encoded(scene(4))
            length = b"" if "nolength" in request else b"Content-Length: %d\r\n" % len(jpeg)
            self.wfile.write(b"--frame\r\nContent-Type: image/jpeg\r\n%s\r\n%s\r\n" % (length, jpeg))


class Rtsp(_Camera):
    """RFC 2326 over one TCP connection, with a whole NAL unit in each RTP packet (RFC 6184)."""

    scheme = "rtsp"
    _SDP = "v=0\r\ns=a\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 H264/90000\r\na=control:video\r\n"

    def answer(self, request, is_known):
        status = "200 OK" if is_known else '401 Unauthorized\r\nWWW-Authenticate: Basic realm="a"'
        body = self._SDP if is_known and request.startswith("DESCRIBE") else ""
        headers = f"{re.search(r'CSeq: \d+', request)[0]}\r\nSession: 1\r\nContent-Length: {len(body)}"
        transport = "Transport: RTP/AVP/TCP;unicast;interleaved=0-1"
        self.wfile.write(f"RTSP/1.0 {status}\r\n{headers}\r\n{transport}\r\n\r\n{body}".encode())
        if is_known and request.startswith("PLAY"):
            self._play()

    def _play(self):
        encoder, sequence = av.CodecContext.create("libx264", "w"), count()
        encoder.width, encoder.height, encoder.pix_fmt, encoder.time_base = 192, 128, "yuv420p", Fraction(1, 50)
        encoder.options, encoder.thread_count = {"tune": "zerolatency", "preset": "ultrafast", "crf": "15"}, 1
        for number in self.numbers():
            for packet in encoder.encode(av.VideoFrame.from_image(scene(4))):
                units = re.split(b"\0?\0\0\1", bytes(packet))[1:]
                for index, unit in enumerate(units, 1):
                    kind = 96 | 128 * (index == len(units))
                    header = struct.pack(">BBHII", 128, kind, next(sequence) % 65536, number * 1800, 1)
                    self.wfile.write(struct.pack(">cBH", b"$", 0, len(header + unit)) + header + unit)


@contextmanager
def serving(kind):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), kind) as server:
        server.daemon_threads, server.drop, server.is_over = True, threading.Event(), False
        server.connections = server.sent = 0
        server.name = f"{kind.scheme}://127.0.0.1:{server.server_address[1]}/live"
        server.url = server.name.replace("://", f"://me:{PASSWORD}@")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.is_over = True
            server.shutdown()
