// Under C++17, makes a use of what needs C++20 say so, in place of "is not a member". Not for applications.
#pragma once

namespace threadvitals {
namespace detail {

template <bool Available = false>
struct NeedsCpp20 {
  static_assert(
      Available,
      "ThreadPool, ExecutorGroup and TransferQueue need C++20. Use -std=c++20, or CMAKE_CXX_STANDARD 20");
};

}  // namespace detail

using ThreadPool = detail::NeedsCpp20<>;
using PoolOptions = detail::NeedsCpp20<>;
using TaskOptions = detail::NeedsCpp20<>;
using Periodic = detail::NeedsCpp20<>;
using GroupOptions = detail::NeedsCpp20<>;
template <class Message>
using ExecutorGroup = detail::NeedsCpp20<>;
template <class Item>
using TransferQueue = detail::NeedsCpp20<>;

}  // namespace threadvitals
