// What the writers of dumps and of histories share.
#pragma once

#include <string>

#include "observer/model/history.hpp"
#include "observer/model/lookup.hpp"
#include "observer/model/spelling.hpp"
#include "observer/render/json_library.hpp"

namespace threadvitals::render {

using Document = nlohmann::ordered_json;

/// All ASCII, so that no control character of any range reaches a terminal raw.
inline std::string serialized(const Document& document) {
  return document.dump(-1, ' ', true, Document::error_handler_t::replace);
}

template <class Values, class Convert>
Document array_from(const Values& values, Convert convert) {
  Document array = Document::array();
  for (const auto& value : values) array.push_back(convert(value));
  return array;
}

inline void put_unless_empty(Document& object, const char* key, const std::string& text) {
  if (!text.empty()) object[key] = text;
}

inline Document frame_document(const model::Snapshot& snapshot, const model::Frame& frame) {
  Document object;
  object["address"] = model::hex_text(frame.address);
  if (const model::Module* module = model::module_of(snapshot, frame)) {
    object["module"] = module->name;
    object["moduleOffset"] = model::hex_text(frame.module_offset);
  }
  put_unless_empty(object, "methodName", frame.function);
  put_unless_empty(object, "fileName", frame.file);
  if (frame.line != 0) object["lineNumber"] = frame.line;
  if (frame.inlined) object["inlined"] = true;
  if (frame.interrupted) object["interrupted"] = true;
  return object;
}

inline Document history_document(const model::PoolHistory& history) {
  const auto sample_document = [](const model::PoolSample& sample) {
    return Document{{"time", model::time_text(sample.time)},
                    {"active", sample.active},
                    {"queued", sample.queued},
                    {"completions", sample.completions},
                    {"rejections", sample.rejections}};
  };
  return {{"pool", history.pool}, {"samples", array_from(history.samples, sample_document)}};
}

inline Document module_document(const model::Module& module) {
  return {{"name", module.name},
          {"path", module.path},
          {"buildId", module.build_id},
          {"loadBias", model::hex_text(module.load_bias)}};
}

/// The text of one object, with no line break. In history_json.cpp.
std::string history_object(const model::History& history);

}  // namespace threadvitals::render
