#include "observer/render/pprof_writer.hpp"

#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <new>
#include <protozero/pbf_writer.hpp>

#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/printable.hpp"

namespace threadvitals::render {
namespace {

/// The field numbers of profile.proto, by message.
namespace field {
constexpr protozero::pbf_tag_type id = 1;
namespace profile {
constexpr protozero::pbf_tag_type sample_type = 1, sample = 2, mapping = 3, location = 4, function = 5,
                                  string_table = 6, time_nanos = 9, duration_nanos = 10, period_type = 11,
                                  period = 12, comment = 13;
}
namespace value_type {
constexpr protozero::pbf_tag_type type = 1, unit = 2;
}
namespace sample {
constexpr protozero::pbf_tag_type location_id = 1, value = 2, label = 3;
}
namespace label {
constexpr protozero::pbf_tag_type key = 1, str = 2;
}
namespace mapping {
constexpr protozero::pbf_tag_type memory_start = 2, memory_limit = 3, filename = 5, build_id = 6,
                                  has_functions = 7, has_filenames = 8, has_line_numbers = 9,
                                  has_inline_frames = 10;
}
namespace location {
constexpr protozero::pbf_tag_type mapping_id = 2, address = 3, line = 4;
}
namespace line {
constexpr protozero::pbf_tag_type function_id = 1, line = 2;
}
namespace function {
constexpr protozero::pbf_tag_type name = 2, system_name = 3, filename = 4;
}
}  // namespace field

/// A nested protozero writer allocates in its destructor, where a lack of memory would end the host.
template <class Fill>
void add_message(protozero::pbf_writer& parent, protozero::pbf_tag_type tag, Fill fill) {
  std::string bytes;
  protozero::pbf_writer message(bytes);
  fill(message);
  parent.add_message(tag, bytes);
}

std::string gzipped(std::string& bytes) {
  constexpr int gzip_window = MAX_WBITS + 16, memory_level = 8;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, gzip_window, memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, ::deflateEnd);
  std::string packed(::deflateBound(&stream, bytes.size()), '\0');
  stream.next_in = reinterpret_cast<Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(packed.data());
  stream.avail_out = static_cast<uInt>(packed.size());
  // With room for the bound, one call always finishes.
  ::deflate(&stream, Z_FINISH);
  packed.resize(stream.total_out);
  return packed;
}

bool is_program(const model::Module& module) {
  return !module.name.starts_with('[') && !module.name.ends_with(".so") &&
         module.name.find(".so.") == std::string::npos;
}

}  // namespace

PprofWriter::Id PprofWriter::string_index(std::string_view text) {
  // pprof prints them to a terminal as they are.
  return text.empty() ? 0 : strings_.id_of(printable(text));
}

PprofWriter::Id PprofWriter::mapping_id(const model::Module& module) {
  return mappings_.id_of({module.load_bias, string_index(module.path), string_index(module.build_id)});
}

/// `frames` share one address: all but the last are inlined.
PprofWriter::Id PprofWriter::location_id(const model::Snapshot& process, std::span<const model::Frame> frames,
                                         bool innermost) {
  const model::Frame& real = frames.back();
  if (real.language != model::Language::native) {
    const Id function = functions_.id_of({real.function, real.file});
    literal_names_.insert(function);
    return locations_.id_of({0, 0, {{function, real.line}}});
  }
  // pprof wants an address within the call instruction, and a return address is just past it.
  const bool returns_here =
      !innermost && !frames.front().interrupted && !real.interrupted && real.address > 0;
  const std::uint64_t address = real.address - (returns_here ? 1 : 0);
  const model::Module* module = model::module_of(process, real);
  const Id mapping = module != nullptr ? mapping_id(*module) : 0;
  last_addresses_[mapping] = std::max(last_addresses_[mapping], address);

  std::vector<std::pair<Id, int>> lines;
  for (const model::Frame& frame : frames) {
    const bool named = !frame.function.empty();
    const Id function =
        functions_.id_of({named ? frame.function : model::frame_text(process, frame), frame.file});
    if (!named) literal_names_.insert(function);
    lines.emplace_back(function, frame.line);
    has_lines_ = has_lines_ || frame.line != 0;
  }
  return locations_.id_of({mapping, address, std::move(lines)});
}

void PprofWriter::add(const model::Snapshot& process, const Sample& sample) {
  // Viewers take the first mapping for the program.
  if (mappings_.keys.empty()) {
    const auto program = std::find_if(process.modules.begin(), process.modules.end(), is_program);
    if (program != process.modules.end()) mapping_id(*program);
  }
  std::vector<Id> locations;
  for (std::span rest = sample.frames; !rest.empty();) {
    std::size_t count = 1;
    while (count < rest.size() && rest[count - 1].inlined) ++count;
    locations.push_back(location_id(process, rest.first(count), locations.empty()));
    rest = rest.subspan(count);
  }
  for (const std::string& root : sample.roots) {
    if (root.empty()) continue;
    const Id function = functions_.id_of({root, ""});
    literal_names_.insert(function);
    locations.push_back(locations_.id_of({0, 0, {{function, 0}}}));
  }
  std::vector<std::pair<Id, Id>> labels;
  for (const auto& [key, value] : sample.labels) {
    if (!value.empty()) labels.emplace_back(string_index(key), string_index(value));
  }
  std::array<double, 2>& sums = samples_[{std::move(locations), std::move(labels)}];
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += sample.values[i];
}

std::string PprofWriter::finish(const Header& header) {
  using Message = protozero::pbf_writer;
  std::string bytes;
  Message profile(bytes);
  const auto add_type = [&](protozero::pbf_tag_type tag, const ValueType& type) {
    add_message(profile, tag, [&](Message& message) {
      message.add_uint64(field::value_type::type, string_index(type.type));
      message.add_uint64(field::value_type::unit, string_index(type.unit));
    });
  };
  const auto add_table = [&](protozero::pbf_tag_type tag, const auto& table, const auto& fill) {
    for (Id id = 1; id <= table.keys.size(); ++id) {
      add_message(profile, tag, [&](Message& message) {
        message.add_uint64(field::id, id);
        fill(message, id, *table.keys[id - 1]);
      });
    }
  };

  for (const ValueType& type : header.sample_types) add_type(field::profile::sample_type, type);
  for (const auto& sample : samples_) {
    add_message(profile, field::profile::sample, [&](Message& message) {
      for (const Id location : sample.first.first) message.add_uint64(field::sample::location_id, location);
      for (const double value : std::span(sample.second).first(header.sample_types.size()))
        message.add_int64(field::sample::value, std::llround(std::clamp(value, 0.0, 9e18)));
      for (const std::pair<Id, Id>& label : sample.first.second) {
        add_message(message, field::sample::label, [&](Message& inner) {
          inner.add_uint64(field::label::key, label.first);
          inner.add_uint64(field::label::str, label.second);
        });
      }
    });
  }
  add_table(field::profile::mapping, mappings_, [&](Message& message, Id id, const auto& mapping) {
    const auto& [start, path, build_id] = mapping;
    message.add_uint64(field::mapping::memory_start, start);
    message.add_uint64(field::mapping::memory_limit, std::max(start, last_addresses_[id]) + 1);
    message.add_uint64(field::mapping::filename, path);
    message.add_uint64(field::mapping::build_id, build_id);
    message.add_bool(field::mapping::has_functions, true);
    for (const auto tag :
         {field::mapping::has_filenames, field::mapping::has_line_numbers, field::mapping::has_inline_frames})
      message.add_bool(tag, has_lines_);
  });
  add_table(field::profile::location, locations_, [&](Message& message, Id, const auto& location) {
    message.add_uint64(field::location::mapping_id, std::get<0>(location));
    message.add_uint64(field::location::address, std::get<1>(location));
    for (const std::pair<Id, int>& line : std::get<2>(location)) {
      add_message(message, field::location::line, [&](Message& inner) {
        inner.add_uint64(field::line::function_id, line.first);
        inner.add_int64(field::line::line, line.second);
      });
    }
  });
  add_table(field::profile::function, functions_, [&](Message& message, Id id, const auto& function) {
    const auto& [name, file] = function;
    const bool literal = literal_names_.contains(id);
    message.add_uint64(field::function::name,
                       string_index(literal ? name : model::short_function_name(name)));
    // Where both names are the same, pprof cuts away what looks like parameters.
    message.add_uint64(field::function::system_name, literal ? 0 : string_index(name));
    message.add_uint64(field::function::filename, string_index(file));
  });
  profile.add_int64(field::profile::time_nanos,
                    std::chrono::nanoseconds(header.time.time_since_epoch()).count());
  profile.add_int64(field::profile::duration_nanos, header.duration_nanoseconds);
  add_type(field::profile::period_type, header.period_type);
  profile.add_int64(field::profile::period, header.period);
  for (const std::string& comment : header.comments)
    profile.add_uint64(field::profile::comment, string_index(comment));

  profile.add_string(field::profile::string_table, "");
  for (const std::string* text : strings_.keys) profile.add_string(field::profile::string_table, *text);
  return gzipped(bytes);
}

}  // namespace threadvitals::render
