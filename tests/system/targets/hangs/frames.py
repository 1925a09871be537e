"""Threads that stand still in every shape of Python stack. Once they do, it prints what Python itself says of
them, as JSON: by thread id, the name and the frames."""
import asyncio
import concurrent.futures
import ctypes
import json
import os
import queue
import sys
import threading
import time

libc = ctypes.CDLL(None)
libc.prctl(0x59616D61, ctypes.c_ulong(-1))  # PR_SET_PTRACER_ANY
silent, _ = os.pipe()


def rest():
    os.read(silent, 1)


def numbers():
    yield rest()


def through_generators():
    return sum(number for number in numbers())


async def inner():
    rest()


async def outer():
    await inner()


def compare(left, right):
    rest()


def through_c():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    libc.qsort((ctypes.c_int * 2)(), 2, 4, callback)


def descend(levels):
    return descend(levels - 1) if levels else rest()


def descend_through_c(levels):
    return list(map(descend_through_c, [levels - 1])) if levels else rest()


class Café:
    def __init__(self):
        self.価格()

    def 価格(self):
        source = "def 𠮷():\n" + "\n" * 70000 + "    rest()\n𠮷()"
        exec(compile(source, "/srv/größe/店.py", "exec"), globals())


def start(name, body, *arguments):
    thread = threading.Thread(target=body, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def stacks():
    frames = sys._current_frames()
    found = {}
    for thread in threading.enumerate()[1:]:
        stack, frame = [], frames[thread.ident]
        while frame:
            stack.append([frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno])
            frame = frame.f_back
        found[thread.native_id] = {"name": thread.name, "frames": stack}
    return found


def all_sleep():
    def state(thread):
        with open(f"/proc/self/task/{thread.native_id}/schedstat") as counts:
            with open(f"/proc/self/task/{thread.native_id}/stat", "rb") as stat:
                return stat.read().rpartition(b") ")[2][:1], counts.read()

    before = [state(thread) for thread in threading.enumerate()[1:]]
    time.sleep(0.1)
    return before == [state(thread) for thread in threading.enumerate()[1:]] and all(
        letter == b"S" for letter, _ in before)


sys.setrecursionlimit(10000)
start("generators", through_generators)
start("coroutines", lambda: asyncio.run(outer()))
start("callback", through_c)
start("deep", descend, 900)
start("deeper", descend, int(sys.argv[1]) if sys.argv[1:] else 5000)
start("deep through C", descend_through_c, 50)
start("naïve-名前-of-more-than-15-bytes", Café)
start(None, queue.Queue().get)
vars(start("has a __dict__", rest))
pool = concurrent.futures.ThreadPoolExecutor(1, "executor")
pool.submit(int).result()
while not all_sleep():
    pass
print(json.dumps(stacks()), flush=True)
rest()
