// A large answer waits for its client as gzip, in small pieces. JSON and stacks shrink to a twentieth or
// less, so it takes little of the host's memory, and yet no thread has to wait for a client that is slow.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct z_stream_s;

namespace threadvitals::http {

/// For one packed answer, and again for all the answers that clients have yet to read.
inline constexpr std::size_t max_held_bytes = std::size_t{16} << 20;

struct PackedBody {
  std::vector<std::string> pieces;
  std::size_t packed_bytes = 0;
  std::size_t plain_bytes = 0;
};

using ZlibStream = std::unique_ptr<z_stream_s, void (*)(z_stream_s*)>;

class BodyPacker {
 public:
  BodyPacker();

  /// These throw `TooLarge` beyond `max_held_bytes`.
  void add(std::string_view text);
  PackedBody finish();

 private:
  void pack(std::string_view text, int flush);

  ZlibStream stream_;
  PackedBody body_;
};

/// Hands out a body piece by piece, as it is or unpacked.
class BodyReader {
 public:
  BodyReader(std::shared_ptr<const PackedBody> body, bool unpacks);

  /// Empty at the end.
  std::string next();

  /// Its share, since equal requests have one body between them.
  std::size_t held_bytes() const { return body_->packed_bytes / body_.use_count(); }

 private:
  std::shared_ptr<const PackedBody> body_;
  std::size_t next_piece_ = 0;
  /// Null unless it unpacks.
  ZlibStream stream_{nullptr, nullptr};
};

}  // namespace threadvitals::http
