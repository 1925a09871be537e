// What the tests of pools share.
#pragma once

#include <doctest/doctest.h>

#include <chrono>
#include <future>
#include <string>

#include <threadvitals/pool_probe.hpp>
#include <threadvitals/thread_pool.hpp>

#include "support/contains.hpp"
#include "support/eventually.hpp"
#include "support/gate.hpp"
#include "support/sanitized.hpp"

namespace tv = threadvitals;
using namespace std::chrono_literals;
using tv::test::eventually;
using tv::test::Gate;

/// Keeps deaths off standard error.
inline tv::PoolOptions quiet(tv::PoolOptions options) {
  options.on_worker_death = [](const tv::WorkerDeath&) {};
  return options;
}

inline tv::PoolOptions with(tv::Rejection policy, tv::PoolOptions options) {
  options.rejection = policy;
  return options;
}

inline tv::PoolStats drained(tv::ThreadPool& pool) {
  pool.shutdown();
  REQUIRE(pool.await_termination(2min));
  return pool.stats();
}

/// The message of the exception that it throws; empty if none.
template <class Exception, class Function>
std::string message_of(Function function) {
  try {
    function();
  } catch (const Exception& error) {
    return error.what();
  }
  return {};
}

template <class Result>
bool is_broken(std::future<Result>& future) {
  // Keeps the state past the handler: ThreadSanitizer cannot see an exception's own reference count.
  const std::shared_future<Result> kept = future.share();
  return message_of<std::future_error>([&] { kept.get(); }) ==
         std::future_error(std::future_errc::broken_promise).what();
}

template <class Result>
bool has_expired(std::future<Result>& future) {
  const std::shared_future<Result> kept = future.share();
  return !message_of<tv::Expired>([&] { kept.get(); }).empty();
}
