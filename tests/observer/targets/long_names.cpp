// Threads that wait under a function whose name, of under 200 bytes, demangles to 48 MB.
//   long_names THREADS DEPTH

#include <string>

#include "stage.hpp"

template <class First, class Second>
struct Both {};

int depth = 0;

template <class Type>
void f(int calls) {
  if (calls > 1) return f<Type>(calls - 1);
  stage::take_name("long");
  while (!stage::over) ::pause();
}

template <int levels, class Inner>
void nest() {
  if constexpr (levels == 0) {
    f<Inner>(depth);
  } else {
    nest<levels - 1, Both<Inner, Inner>>();
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  depth = std::stoi(argv[2]);
  for (int i = std::stoi(argv[1]); i > 0; --i) stage::start(nest<22, int>);
  stage::announce_and_wait();
}
