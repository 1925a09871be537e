"""gil.py cycle: one thread has a native mutex and wants the GIL, and the other the reverse.
gil.py held: a native call that never returns keeps the GIL.
gil.py busy: two threads compute, and the GIL keeps changing hands.
gil.py parked: a pool's workers wait for work, on Python's locks."""
import concurrent.futures
import ctypes
import sys
import threading
import time

PR_SET_NAME = 15
with_gil, without_gil = ctypes.PyDLL(None), ctypes.CDLL(None)
mutex = ctypes.create_string_buffer(64)
locked = threading.Event()


def start_engine(body):
    def run():
        without_gil.prctl(PR_SET_NAME, b"engine")
        body()

    threading.Thread(target=run).start()


def hold_mutex():
    without_gil.pthread_mutex_lock(mutex)
    locked.set()
    while True:
        time.sleep(0.01)


def compute():
    while True:
        pass


if sys.argv[1] == "cycle":
    start_engine(hold_mutex)
    locked.wait()
    with_gil.pthread_mutex_lock(mutex)
elif sys.argv[1] == "held":
    start_engine(lambda: with_gil.sleep(100000))
elif sys.argv[1] == "busy":
    start_engine(compute)
    compute()
else:
    pool = concurrent.futures.ThreadPoolExecutor(4)
    list(pool.map(time.sleep, [0.1] * 4))
while True:
    time.sleep(0.05)
