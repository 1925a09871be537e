// libthreadvitals does not link libunwind, zlib, liblzma or prometheus-cpp. That would offer their symbols to
// the whole host, and send our calls to any other version that the host has. It defines what it calls of them
// here, hidden, and passes each call on to a copy that it loads privately.
#if defined(__aarch64__)
#include <libunwind-aarch64.h>
#elif defined(__x86_64__)
#include <libunwind-x86_64.h>
#endif
#include <dlfcn.h>
#include <lzma.h>
#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <zlib.h>

#include <sstream>
#include <stdexcept>
#include <string>

#include "observer/http/module.hpp"

namespace {

/// It is looked up while this library loads, since a dump must not wait for a host that hangs in the loader.
template <class Function>
class Import {
 public:
  Import(void* library, const char* name)
      : name_(name),
        function_(library != nullptr ? reinterpret_cast<Function*>(::dlsym(library, name)) : nullptr) {}

  auto operator()(auto&&... arguments) const {
    if (function_ == nullptr) {
      throw std::runtime_error(std::string("cannot load ") + name_ +
                               ". Install the libraries that threadvitals was built with.");
    }
    return function_(arguments...);
  }

 private:
  const char* name_;
  Function* function_;
};

void* loaded_or_null(const char* file) noexcept try {
  return threadvitals::http::load_privately(file);
} catch (const std::exception&) {
  return nullptr;
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
// The names of libunwind's functions are macros, which the outer of these expands.
#define THREADVITALS_FORWARD_EXPANDED(library, Result, name, parameters, arguments) \
  static const Import<Result parameters> real##name(library, #name);                \
  extern "C" Result name parameters { return real##name arguments; }
#define THREADVITALS_FORWARD(...) THREADVITALS_FORWARD_EXPANDED(__VA_ARGS__)

// clang-format off
static void* const zlib = loaded_or_null("libz.so.1");
THREADVITALS_FORWARD(zlib, uLong, crc32_z, (uLong sum, const Bytef* bytes, z_size_t size), (sum, bytes, size))
THREADVITALS_FORWARD(zlib, int, deflateInit2_,
                     (z_streamp stream, int level, int method, int window, int memory, int strategy,
                      const char* version, int size), (stream, level, method, window, memory, strategy, version, size))
THREADVITALS_FORWARD(zlib, uLong, deflateBound, (z_streamp stream, uLong size), (stream, size))
THREADVITALS_FORWARD(zlib, int, deflate, (z_streamp stream, int flush), (stream, flush))
THREADVITALS_FORWARD(zlib, int, deflateEnd, (z_streamp stream), (stream))

static void* const lzma = loaded_or_null("liblzma.so.5");
// These may not throw. The first one fails instead, and the others are called only after it.
static const Import<lzma_ret(lzma_stream_flags*, const uint8_t*)> real_footer_decode(lzma,
    "lzma_stream_footer_decode");
extern "C" lzma_ret lzma_stream_footer_decode(lzma_stream_flags* flags, const uint8_t* in) noexcept {
  return lzma != nullptr ? real_footer_decode(flags, in) : LZMA_PROG_ERROR;
}
THREADVITALS_FORWARD(lzma, lzma_ret, lzma_index_buffer_decode,
                     (lzma_index** index, uint64_t* limit, const lzma_allocator* allocator, const uint8_t* in,
                      size_t* at, size_t size) noexcept, (index, limit, allocator, in, at, size))
THREADVITALS_FORWARD(lzma, lzma_vli, lzma_index_uncompressed_size, (const lzma_index* index) noexcept, (index))
THREADVITALS_FORWARD(lzma, void, lzma_index_end, (lzma_index* index, const lzma_allocator* allocator) noexcept,
                     (index, allocator))
THREADVITALS_FORWARD(lzma, lzma_ret, lzma_stream_buffer_decode,
                     (uint64_t* limit, uint32_t flags, const lzma_allocator* allocator, const uint8_t* in, size_t* in_at,
                      size_t in_size, uint8_t* out, size_t* out_at, size_t out_size) noexcept,
                     (limit, flags, allocator, in, in_at, in_size, out, out_at, out_size))

#ifdef UNW_TARGET
static void* const unwind = loaded_or_null("libunwind-" THREADVITALS_PROCESSOR ".so.8");
THREADVITALS_FORWARD(unwind, unw_addr_space_t, unw_create_addr_space, (unw_accessors_t* accessors, int order),
                     (accessors, order))
THREADVITALS_FORWARD(unwind, int, unw_init_remote, (unw_cursor_t* cursor, unw_addr_space_t space, void* context),
                     (cursor, space, context))
THREADVITALS_FORWARD(unwind, int, unw_reg_states_iterate,
                     (unw_cursor_t* cursor, unw_reg_states_callback take, void* context), (cursor, take, context))
THREADVITALS_FORWARD(unwind, int, unw_apply_reg_state, (unw_cursor_t* cursor, void* state), (cursor, state))
THREADVITALS_FORWARD(unwind, int, unw_get_reg, (unw_cursor_t* cursor, int number, unw_word_t* value),
                     (cursor, number, value))
THREADVITALS_FORWARD(unwind, int, unw_is_signal_frame, (unw_cursor_t* cursor), (cursor))
THREADVITALS_FORWARD(unwind, int, UNW_OBJ(dwarf_search_unwind_table),
                     (unw_addr_space_t space, unw_word_t address, unw_dyn_info_t* table, unw_proc_info_t* info,
                      int need_rules, void* context), (space, address, table, info, need_rules, context))
#endif
// clang-format on
// NOLINTEND(bugprone-macro-parentheses)

#ifdef THREADVITALS_PROMETHEUS_FILE
using PrometheusFamilies = std::vector<prometheus::MetricFamily>;
static const Import<void(const prometheus::TextSerializer*, std::ostream&, const PrometheusFamilies&)>
    real_serialize(loaded_or_null(THREADVITALS_PROMETHEUS_FILE),
                   "_ZNK10prometheus14TextSerializer9SerializeERSoRKSt6vectorINS_12MetricFamilyESaIS3_EE");

void prometheus::TextSerializer::Serialize(std::ostream& out, const PrometheusFamilies& metrics) const {
  real_serialize(this, out, metrics);
}

std::string prometheus::Serializer::Serialize(const PrometheusFamilies& metrics) const {
  std::ostringstream out;
  // A stream would otherwise hide a lack of memory, and give half a scrape.
  out.exceptions(std::ios::badbit);
  Serialize(out, metrics);
  return std::move(out).str();
}
#endif
