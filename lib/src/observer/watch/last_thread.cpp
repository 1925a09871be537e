#include "observer/watch/last_thread.hpp"
