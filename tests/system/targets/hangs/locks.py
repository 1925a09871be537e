"""Waits on Python's own locks, and on what is built from them: locks.py NAME."""
import concurrent.futures
import ctypes
import queue
import sys
import threading
import time

ctypes.CDLL(None).prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY
both_hold = threading.Barrier(2)


def start(name, body, *arguments):
    thread = threading.Thread(target=body, args=arguments, name=name)
    thread.start()
    return thread


def transfer(first, second):
    with first:
        both_hold.wait()
        with second:
            pass


def withdraw(lock):
    lock.acquire()


def consume(jobs):
    jobs.get()


def ping(levels):
    return pong(levels - 1) if levels else 0


def pong(levels):
    return sum(map(ping, [levels]))


def other_ping(levels):
    return other_pong(levels - 1) if levels else 0


def other_pong(levels):
    return other_ping(levels)


name = sys.argv[1]
if name in ("Lock", "RLock"):
    savings, checking = getattr(threading, name)(), getattr(threading, name)()
    start("left", transfer, savings, checking)
    start("right", transfer, checking, savings)
elif name == "acquire":
    account = threading.Lock()
    account.acquire()
    start("teller", withdraw, account)
elif name == "join":
    account = threading.RLock()
    account.acquire()
    start("teller", withdraw, account).join()
elif name == "parked":
    pool = concurrent.futures.ThreadPoolExecutor(4)
    list(pool.map(lambda everyone: everyone.wait(), [threading.Barrier(4)] * 4))
    start("queue", consume, queue.Queue())
    start("simple", consume, queue.SimpleQueue())
    start("event", threading.Event().wait)
    start("semaphore", threading.Semaphore(0).acquire)
elif name == "unknown":
    version = ctypes.c_ulong.in_dll(ctypes.pythonapi, "Py_Version")
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(ctypes.addressof(version) & ~0xFFF), 1, 7)
    version.value = 0x036300F0
    print("ready", flush=True)
elif name == "restless":
    print("ready", flush=True)
    while True:
        ping(7)
        other_ping(9)
while True:
    time.sleep(1000)
