// Needs no 32-bit C library: it only calls pause.

void _start(void) {
  for (;;) {
    int call = 29;
    __asm__ volatile("int $0x80" : "+a"(call));
  }
}
