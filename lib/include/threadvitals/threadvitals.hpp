// The whole C++ API. A program that links only threadvitals::core can use all but Monitor and dump_threads.
// C++17 gets all but ThreadPool, ExecutorGroup and TransferQueue.
#pragma once

#include <threadvitals/drain.hpp>
#include <threadvitals/dump.hpp>
#include <threadvitals/monitor.hpp>
#include <threadvitals/pool_probe.hpp>
#include <threadvitals/task_context.hpp>

#if __cplusplus >= 202002L
#include <threadvitals/executor_group.hpp>
#include <threadvitals/thread_pool.hpp>
#include <threadvitals/transfer_queue.hpp>
#else
#include <threadvitals/detail/cpp20_names.hpp>
#endif
