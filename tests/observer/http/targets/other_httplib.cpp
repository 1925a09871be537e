// Stands for another version of httplib in a host: the same symbols, and a crash if ours calls them.
#include <cstdlib>

namespace httplib::detail {

const char* status_message(int) { std::abort(); }

}  // namespace httplib::detail
