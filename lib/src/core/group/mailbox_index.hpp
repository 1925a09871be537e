#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "core/group/mailbox.hpp"

namespace threadvitals::pool {

/// Owns a group's mailboxes, and finds them by key. Unlike std::unordered_map it takes a hash that was
/// worked out beforehand and divides by nothing, which matters under a lock that every message takes.
class MailboxIndex {
 public:
  MailboxIndex() = default;
  MailboxIndex(const MailboxIndex&) = delete;
  MailboxIndex& operator=(const MailboxIndex&) = delete;
  ~MailboxIndex() {
    for (Mailbox* box : buckets_) {
      while (box != nullptr) delete std::exchange(box, box->next_in_bucket);
    }
  }

  std::size_t size() const noexcept { return size_; }
  std::size_t capacity() const noexcept { return buckets_.size() / 2; }

  /// A power of two, and at least `size`. It must be called before any other use.
  void set_capacity(std::size_t capacity) {
    for (Mailbox* box : std::exchange(buckets_, std::vector<Mailbox*>(capacity * 2))) {
      while (box != nullptr) link(*std::exchange(box, box->next_in_bucket));
    }
  }

  Mailbox* find(const HashedKey& key) const noexcept {
    Mailbox* box = buckets_[key.hash() & (buckets_.size() - 1)];
    while (box != nullptr && box->hashed != key) box = box->next_in_bucket;
    return box;
  }

  Mailbox& add(std::unique_ptr<Mailbox> box) noexcept {
    ++size_;
    link(*box);
    return *box.release();
  }

  void erase(Mailbox& box) noexcept {
    Mailbox** at = &bucket_of(box);
    while (*at != &box) at = &(*at)->next_in_bucket;
    *at = box.next_in_bucket;
    --size_;
    delete &box;
  }

 private:
  Mailbox*& bucket_of(const Mailbox& box) noexcept {
    return buckets_[box.hashed.hash() & (buckets_.size() - 1)];
  }
  void link(Mailbox& box) noexcept { box.next_in_bucket = std::exchange(bucket_of(box), &box); }

  std::vector<Mailbox*> buckets_;
  std::size_t size_ = 0;
};

}  // namespace threadvitals::pool
