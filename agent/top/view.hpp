// What `top` shows, and what the keys do to that. It knows no terminal.
#pragma once

#include <optional>

#include "top/groups.hpp"
#include "top/terminal.hpp"

namespace threadvitals::agent {

/// The whole first screen, however long, as plain text. A width of 0 cuts and wraps nothing.
std::string plain_overview(const Reading& reading, std::size_t width);

class TopView {
 public:
  /// The first reading must have a process.
  TopView(Reading first);

  /// If it has no process, the last that had one stays, under its notices.
  void show(Reading reading);
  bool paused() const { return paused_; }

  void press(Key key);

  /// `status` goes beside the time of the reading.
  Screen screen(Size size, const std::string& status);

 private:
  enum class Page { overview, group, dump };

  void open(Page page);
  void move_by(std::ptrdiff_t lines);
  void lay_out();
  void lay_out_overview();
  Line top_line(const std::string& status) const;
  Line key_line(std::size_t room) const;
  std::size_t room_for_body() const;

  Reading reading_;
  std::vector<TopGroup> groups_;
  bool outdated_ = false;

  Page page_ = Page::overview;
  bool all_ = false;
  bool paused_ = false;
  /// Nothing until the user chooses, so that the first row stays chosen as the order changes.
  std::optional<TopGroup::Key> chosen_;
  std::size_t cursor_ = 0;
  std::size_t first_shown_ = 0;

  /// The head stays, and the body scrolls. They are kept, since a page of stacks is costly to make.
  Size size_;
  bool laid_out_ = false;
  Lines head_;
  Lines body_;
};

}  // namespace threadvitals::agent
