// Comes first in each header that needs C++20. Not for applications.
#pragma once

// A missing file stops the compiler at once, where #error would be followed by hundreds of other errors.
#if __cplusplus < 202002L
#include "ThreadPool, ExecutorGroup and TransferQueue need C++20. Use -std=c++20, or CMAKE_CXX_STANDARD 20"
#endif
