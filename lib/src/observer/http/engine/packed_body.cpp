#include "observer/http/engine/packed_body.hpp"

#include <zlib.h>

#include <new>
#include <utility>

#include "observer/http/message.hpp"

namespace threadvitals::http {
namespace {

/// Below the size from which `malloc` maps a block. To free a mapped one raises that size for the host too.
constexpr std::size_t piece_bytes = std::size_t{64} << 10;
constexpr int gzip_window = MAX_WBITS + 16;

void set_input(z_stream& stream, std::string_view bytes) {
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(bytes.data()));
  stream.avail_in = static_cast<uInt>(bytes.size());
}

void set_output(z_stream& stream, std::string& piece) {
  stream.next_out = reinterpret_cast<Bytef*>(piece.data());
  stream.avail_out = static_cast<uInt>(piece.size());
}

template <int (*End)(z_stream*)>
ZlibStream make_stream() {
  return {new z_stream{}, [](z_stream* stream) {
            End(stream);
            delete stream;
          }};
}

}  // namespace

BodyPacker::BodyPacker() : stream_(make_stream<::deflateEnd>()) {
  constexpr int usual_memory_level = 8;
  if (deflateInit2(stream_.get(), Z_BEST_SPEED, Z_DEFLATED, gzip_window, usual_memory_level,
                   Z_DEFAULT_STRATEGY) != Z_OK)
    throw std::bad_alloc();
}

void BodyPacker::add(std::string_view text) {
  body_.plain_bytes += text.size();
  for (std::size_t at = 0; at < text.size(); at += piece_bytes)
    pack(text.substr(at, piece_bytes), Z_NO_FLUSH);
}

PackedBody BodyPacker::finish() {
  pack({}, Z_FINISH);
  body_.pieces.back().resize(piece_bytes - stream_->avail_out);
  body_.packed_bytes = stream_->total_out;
  return std::move(body_);
}

void BodyPacker::pack(std::string_view text, int flush) {
  set_input(*stream_, text);
  for (int result = Z_OK; flush == Z_FINISH ? result != Z_STREAM_END : stream_->avail_in > 0;) {
    if (stream_->avail_out == 0) {
      if (stream_->total_out >= max_held_bytes) throw TooLarge("16 MiB, even compressed");
      set_output(*stream_, body_.pieces.emplace_back(piece_bytes, '\0'));
    }
    result = ::deflate(stream_.get(), flush);
  }
}

BodyReader::BodyReader(std::shared_ptr<const PackedBody> body, bool unpacks) : body_(std::move(body)) {
  if (!unpacks) return;
  stream_ = make_stream<::inflateEnd>();
  if (inflateInit2(stream_.get(), gzip_window) != Z_OK) throw std::bad_alloc();
}

std::string BodyReader::next() {
  const std::vector<std::string>& pieces = body_->pieces;
  if (!stream_) return next_piece_ < pieces.size() ? pieces[next_piece_++] : std::string();
  std::string plain(piece_bytes, '\0');
  set_output(*stream_, plain);
  for (int result = Z_OK; stream_->avail_out > 0 && result != Z_STREAM_END;) {
    if (stream_->avail_in == 0 && next_piece_ < pieces.size()) set_input(*stream_, pieces[next_piece_++]);
    result = ::inflate(stream_.get(), Z_NO_FLUSH);
    // The input is our own, so nothing else can go wrong.
    if (result != Z_OK && result != Z_STREAM_END) throw std::bad_alloc();
  }
  plain.resize(piece_bytes - stream_->avail_out);
  return plain;
}

}  // namespace threadvitals::http
