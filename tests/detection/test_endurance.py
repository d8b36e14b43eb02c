import signal
import subprocess
import sys

import pytest

from helpers.stand_ins import ASTRONAUT

PRELUDE = f"""
import resource, numpy as np, haarvest as hv
from haarvest import opencv
from PIL import Image
grey = np.asarray(Image.open({str(ASTRONAUT)!r}).convert("L"))
face = hv.load("face")
cascade = opencv.CascadeClassifier("/usr/share/opencv4/haarcascades/haarcascade_frontalface_alt2.xml")
"""


def test_memory_stays_level_over_many_calls():
    code = """
small = grey[20:220:4, 130:330:4].copy()
def peak_after(calls):
    for call in range(calls):
        assert len(face(small)) == 1
        if call % 20 == 0:
            cascade.detectMultiScale(small)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
before = peak_after(2_000)
print(peak_after(100_000) - before)
"""
    assert int(subprocess.check_output([sys.executable, "-c", PRELUDE + code])) < 2048


@pytest.mark.parametrize(
    "call",
    [
        "face(large, min_size=3, angles=range(360))",
        "cascade.detectMultiScale(large, 1.001)",
        "list(face.batch(grey for _ in range(10**7)))",
        "hv.evaluate(face, [(large, np.array([[0, 0, 50, 50]]))] * 10_000)",
    ],
)
def test_ctrl_c_ends_a_call_that_would_take_many_minutes(call):
    code = f"""
import os, signal, threading
large = np.tile(grey, (12, 12))
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
{call}
"""
    done = subprocess.run([sys.executable, "-c", PRELUDE + code], capture_output=True, text=True, timeout=60)
    assert done.returncode == -signal.SIGINT
    assert done.stderr.strip().endswith("KeyboardInterrupt")
