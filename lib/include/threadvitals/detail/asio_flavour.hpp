// Finds the host's Asio, standalone or Boost's or both, and gives the two one spelling. Not for applications.
#pragma once

#include <type_traits>
#include <utility>

// Asio is dear to compile, so a program that has included one already gets only that one.
#if defined(ASIO_DETAIL_CONFIG_HPP) || \
    (!defined(BOOST_ASIO_DETAIL_CONFIG_HPP) && __has_include(<asio/execution.hpp>))
#define THREADVITALS_STANDALONE_ASIO
#endif
#if defined(BOOST_ASIO_DETAIL_CONFIG_HPP)
#define THREADVITALS_BOOST_ASIO
#elif !defined(ASIO_DETAIL_CONFIG_HPP) && __has_include(<boost/asio/execution.hpp>)
#include <boost/version.hpp>
// Older ones may define the same global names as the standalone Asio, so that one file cannot have both.
#if BOOST_VERSION >= 108100 || !defined(THREADVITALS_STANDALONE_ASIO)
#define THREADVITALS_BOOST_ASIO
#endif
#endif

#if !defined(THREADVITALS_STANDALONE_ASIO) && !defined(THREADVITALS_BOOST_ASIO)
#error "threadvitals/adapters/asio.hpp needs Asio 1.18 or Boost 1.74, or later, on the include path"
#endif

#ifdef THREADVITALS_STANDALONE_ASIO
#include <asio/execution.hpp>
#include <asio/execution_context.hpp>
#include <asio/strand.hpp>
#endif
#ifdef THREADVITALS_BOOST_ASIO
#include <boost/asio/execution.hpp>
#include <boost/asio/execution_context.hpp>
#include <boost/asio/strand.hpp>
#endif

namespace threadvitals::detail {

template <class Executor, class = void>
struct AsioOf;

template <class Executor, class Function, class = void>
inline constexpr bool has_public_execute = false;
template <class Executor, class Function>
inline constexpr bool has_public_execute<
    Executor, Function,
    std::void_t<decltype(std::declval<const Executor&>().execute(std::declval<Function>()))>> = true;

// An executor belongs to the Asio whose kind of context it has. Some versions keep an executor's `execute`
// private behind a free function, which later ones do not declare.
#define THREADVITALS_DESCRIBE_ASIO(asio)                                                                 \
  template <class Executor>                                                                              \
  struct AsioOf<Executor,                                                                                \
                std::enable_if_t<asio::can_query<                                                        \
                    const Executor&, asio::execution::context_as_t<asio::execution_context&>>::value>> { \
    template <class Property>                                                                            \
    static constexpr bool can_query = asio::can_query<const Executor&, Property>::value;                 \
    template <class Property>                                                                            \
    static constexpr bool can_require = asio::can_require<const Executor&, Property>::value;             \
    template <class Property>                                                                            \
    static constexpr bool can_prefer = asio::can_prefer<const Executor&, Property>::value;               \
    static constexpr const auto& query = asio::query;                                                    \
    static constexpr const auto& require = asio::require;                                                \
    static constexpr const auto& prefer = asio::prefer;                                                  \
    template <class Function>                                                                            \
    static void hand_to(const Executor& executor, Function&& function) {                                 \
      if constexpr (has_public_execute<Executor, Function>) {                                            \
        executor.execute(std::forward<Function>(function));                                              \
      } else {                                                                                           \
        using namespace asio::execution;                                                                 \
        execute(executor, std::forward<Function>(function));                                             \
      }                                                                                                  \
    }                                                                                                    \
    using Context = asio::execution::context_t;                                                          \
    using Occupancy = asio::execution::occupancy_t;                                                      \
  }

#ifdef THREADVITALS_STANDALONE_ASIO
THREADVITALS_DESCRIBE_ASIO(::asio);
#endif
#ifdef THREADVITALS_BOOST_ASIO
THREADVITALS_DESCRIBE_ASIO(::boost::asio);
#endif
#undef THREADVITALS_DESCRIBE_ASIO

}  // namespace threadvitals::detail
