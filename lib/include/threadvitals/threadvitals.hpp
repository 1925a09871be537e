// The whole C++ API. A program that links only threadvitals::core can use all but Monitor and dump_threads.
#pragma once

#include <threadvitals/dump.hpp>
#include <threadvitals/executor_group.hpp>
#include <threadvitals/monitor.hpp>
#include <threadvitals/pool_probe.hpp>
#include <threadvitals/task_context.hpp>
#include <threadvitals/thread_pool.hpp>
#include <threadvitals/transfer_queue.hpp>
