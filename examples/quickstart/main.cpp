#include <iostream>
#include <threadvitals/threadvitals.hpp>
namespace tv = threadvitals;

int main() {
  tv::Monitor monitor;  // serves 127.0.0.1:10074
  tv::ThreadPool pool(tv::PoolOptions::fixed("orders", 8, 1000));
  std::cout << pool.submit("price cart", [] { return 42; }).get() << '\n';
  std::cout << "Until you press Enter: http://127.0.0.1:" << monitor.port() << std::endl;
  std::cin.get();
}
