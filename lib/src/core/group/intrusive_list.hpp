#pragma once

namespace threadvitals::pool {

/// A doubly linked list that uses its nodes' own `next` and `previous`, so adding a node never allocates.
template <class Node>
class IntrusiveList {
 public:
  bool empty() const noexcept { return front_ == nullptr; }
  Node* front() const noexcept { return front_; }
  Node* back() const noexcept { return back_; }

  void push_back(Node& node) noexcept {
    node.next = nullptr;
    node.previous = back_;
    (back_ != nullptr ? back_->next : front_) = &node;
    back_ = &node;
  }

  void push_front(Node& node) noexcept {
    node.previous = nullptr;
    node.next = front_;
    (front_ != nullptr ? front_->previous : back_) = &node;
    front_ = &node;
  }

  void remove(Node& node) noexcept {
    (node.previous != nullptr ? node.previous->next : front_) = node.next;
    (node.next != nullptr ? node.next->previous : back_) = node.previous;
  }

 private:
  Node* front_ = nullptr;
  Node* back_ = nullptr;
};

}  // namespace threadvitals::pool
