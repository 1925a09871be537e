// Counts the handlers of an Asio thread_pool or io_context, standalone or Boost's.
//
//   tv::PoolProbe probe({.name = "io"});
//   auto executor = tv::probed(pool, probe);  // in place of pool.get_executor()
//
//   asio::post(executor, [] { load_cart(); });
//   asio::steady_timer timer(executor);
//   asio::co_spawn(asio::make_strand(executor), session(), asio::detached);
//
// It sees only what goes through the executor. Asio keeps finished socket and timer operations to itself
// until a thread is free, so those count as they run, but never wait in the probe's queue.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <threadvitals/detail/asio_flavour.hpp>
#include <threadvitals/detail/probe_link.hpp>
#include <threadvitals/detail/shared_label.hpp>

namespace threadvitals {
namespace detail {

template <class Handler, class = void>
inline constexpr bool has_invoke_hook = false;
template <class Handler>
inline constexpr bool has_invoke_hook<
    Handler, std::void_t<decltype(asio_handler_invoke(std::declval<Handler&>(), std::declval<Handler*>()))>> =
    true;

/// In older Asio a handler may have a hook that decides how it runs, as those of io_context::strand::wrap
/// do. Asio would look for it on our wrapper, and find none.
template <class Handler>
struct HookedHandler {
  void operator()() {
    if constexpr (has_invoke_hook<Handler>) {
      asio_handler_invoke(handler, std::addressof(handler));
    } else {
      std::move(handler)();
    }
  }

  Handler handler;
};

template <template <class> class Strand, class Inner, class Label>
class ProbedStrand;

}  // namespace detail

/// An Asio executor that passes everything on to another, with all its properties, and counts each function
/// as a task. Any thread may call any member. It may outlive the probe.
template <class Inner, class Label = detail::NoLabel>
class ProbedExecutor {
  using Asio = detail::AsioOf<Inner>;

 public:
  /// Made by `probed`.
  ProbedExecutor(Inner inner, detail::ProbeLink link, Label label) noexcept
      : inner_(std::move(inner)), link_(link), label_(std::move(label)) {}

  /// A copy whose tasks show this label in dumps. The text is copied, which allocates for more than 31 bytes.
  ProbedExecutor<Inner, detail::SharedLabel> labelled(std::string_view label) const {
    return {inner_, link_, detail::SharedLabel(label)};
  }

  template <class Function>
  void execute(Function&& function) const {
    using Handler = detail::HookedHandler<std::decay_t<Function>>;
    Asio::hand_to(inner_, link_.wrap<Label>(label_, Handler{std::forward<Function>(function)}));
  }

  template <class Property, std::enable_if_t<Asio::template can_query<Property>, int> = 0>
  decltype(auto) query(const Property& property) const
      noexcept(noexcept(Asio::query(std::declval<const Inner&>(), property))) {
    return Asio::query(inner_, property);
  }

  template <class Property, std::enable_if_t<Asio::template can_require<Property>, int> = 0>
  auto require(const Property& property) const {
    return over(Asio::require(inner_, property));
  }

  template <class Property, std::enable_if_t<Asio::template can_prefer<Property>, int> = 0>
  auto prefer(const Property& property) const {
    return over(Asio::prefer(inner_, property));
  }

  auto& context() const noexcept { return Asio::query(inner_, typename Asio::Context()); }
  bool running_in_this_thread() const noexcept { return inner_.running_in_this_thread(); }

  friend bool operator==(const ProbedExecutor& one, const ProbedExecutor& other) noexcept {
    return one.inner_ == other.inner_ && one.link_ == other.link_ && one.label_ == other.label_;
  }
  friend bool operator!=(const ProbedExecutor& one, const ProbedExecutor& other) noexcept {
    return !(one == other);
  }

 private:
  template <template <class> class, class, class>
  friend class detail::ProbedStrand;

  /// With the same probe and label.
  template <class Other>
  ProbedExecutor<Other, Label> over(Other other) const noexcept {
    return {std::move(other), link_, label_};
  }

  Inner inner_;
  detail::ProbeLink link_;
  [[no_unique_address]] Label label_;
};

/// `executor` is any executor of Asio's, a strand or an any_io_executor too.
template <class Executor, class = typename detail::AsioOf<Executor>::Context>
[[nodiscard]] ProbedExecutor<Executor> probed(Executor executor, PoolProbe& probe) noexcept {
  return {std::move(executor), detail::ProbeLink(probe), {}};
}

/// For a thread_pool or an io_context. A probe with no `max_threads` takes a thread_pool's size.
template <class Context, class = typename Context::service,
          class = decltype(std::declval<Context&>().get_executor())>
[[nodiscard]] auto probed(Context& context, PoolProbe& probe) {
  auto executor = context.get_executor();
  using Asio = detail::AsioOf<decltype(executor)>;
  if constexpr (Asio::template can_query<typename Asio::Occupancy>) {
    if (probe.stats().max_threads == 0)
      probe.set_max_threads(Asio::query(executor, typename Asio::Occupancy()));
  }
  return probed(std::move(executor), probe);
}

/// A strand hands its executor a whole batch of handlers as one function. So a strand over a probed executor
/// is turned inside out: a probed executor over a strand, which sees each handler, also while it waits.
template <template <class> class Strand, class Inner, class Label>
class detail::ProbedStrand : public ProbedExecutor<Strand<Inner>, Label> {
 public:
  using inner_executor_type = ProbedExecutor<Inner, Label>;

  explicit ProbedStrand(const inner_executor_type& executor)
      : ProbedExecutor<Strand<Inner>, Label>(executor.over(Strand<Inner>(executor.inner_))) {}

  inner_executor_type get_inner_executor() const noexcept {
    return this->over(this->inner_.get_inner_executor());
  }
};

}  // namespace threadvitals

#ifdef THREADVITALS_STANDALONE_ASIO
template <class Inner, class Label>
class asio::strand<threadvitals::ProbedExecutor<Inner, Label>>
    : public threadvitals::detail::ProbedStrand<::asio::strand, Inner, Label> {
 public:
  using threadvitals::detail::ProbedStrand<::asio::strand, Inner, Label>::ProbedStrand;
};
#endif

#ifdef THREADVITALS_BOOST_ASIO
template <class Inner, class Label>
class boost::asio::strand<threadvitals::ProbedExecutor<Inner, Label>>
    : public threadvitals::detail::ProbedStrand<::boost::asio::strand, Inner, Label> {
 public:
  using threadvitals::detail::ProbedStrand<::boost::asio::strand, Inner, Label>::ProbedStrand;
};
#endif
