"""crowd.py THREADS: so many threads that wait on queues, eight Python calls deep."""
import ctypes
import queue
import sys
import threading
import time

ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY


def innermost_frame(jobs):
    jobs.get()


def handle(jobs):
    innermost_frame(jobs)


def serve(jobs):
    handle(jobs)


for _ in range(int(sys.argv[1])):
    threading.Thread(target=serve, args=(queue.Queue(),), daemon=True).start()
time.sleep(0.5)
print("ready", flush=True)
sys.stdin.read()
