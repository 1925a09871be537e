// Has core linked in, and a Monitor, whose library loads the shared core too. Loads the plug-in that it is
// given, if any. Prints its port and then a dump of itself, and runs until its input ends.
#include <dlfcn.h>

#include <iostream>
#include <threadvitals/threadvitals.hpp>
namespace tv = threadvitals;

int main(int count, char** arguments) {
  tv::ProbeOptions probe_options;
  probe_options.name = "of_the_program";
  const tv::PoolProbe probe(probe_options);
  if (count > 1 && ::dlopen(arguments[1], RTLD_NOW) == nullptr) {
    std::cerr << ::dlerror() << '\n';
    return 1;
  }
  tv::MonitorOptions options;
  options.listen = "127.0.0.1:0";
  const tv::Monitor monitor(options);
  std::cout << monitor.port() << '\n' << tv::dump_threads().to_string() << std::endl;
  std::cin.get();
}
