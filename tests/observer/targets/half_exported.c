// Waits for a line of input under functions that it exports and ones that it does not, by turns.
#include <stdio.h>

void exported_inner(void) {
  puts("ready");
  fflush(stdout);
  getchar();
}

static void hidden_inner(void) { exported_inner(); }

void exported_outer(void) { hidden_inner(); }

static void hidden_outer(void) { exported_outer(); }

int main(void) { hidden_outer(); }
