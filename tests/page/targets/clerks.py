"""Two threads that only their Python frames tell apart. Prints a line once both are in place."""
import sys
import threading
import time

never = threading.Event()


def price_cart():
    never.wait()


def send_mail():
    never.wait()


for work in (price_cart, send_mail):
    thread = threading.Thread(target=work)
    thread.start()
    while sys._current_frames()[thread.ident].f_code.co_name != "wait":
        time.sleep(0.01)
print("ready", flush=True)
never.wait()
