// Stands for another version of httplib in a host: the same symbols, and a crash if ours calls them.
#include <cstdlib>

namespace httplib::detail {

bool is_space_or_tab(char) { std::abort(); }

}  // namespace httplib::detail
