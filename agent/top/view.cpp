#include "top/view.hpp"

#include <algorithm>

#include "observer/model/spelling.hpp"
#include "top/overview.hpp"

namespace threadvitals::agent {
namespace {

std::size_t widest_name_in(std::size_t width) { return std::max<std::size_t>(width / 5, 8); }

void append_lines(Lines& lines, const Lines& more) { lines.insert(lines.end(), more.begin(), more.end()); }

Lines at_most(Lines lines, std::size_t most) {
  if (lines.size() <= most) return lines;
  const std::size_t left_out = lines.size() - most + 1;
  lines.resize(most - 1);
  lines.push_back({inked("  and " + model::count_text(left_out, "more line") + ": press d", Ink::faint)});
  return lines;
}

/// Where they are too long, each is cut short alike, so that a long finding does not hide the next.
Lines fitted(const Lines& paragraphs, std::size_t width, std::size_t room) {
  Lines lines = wrapped(paragraphs, width);
  for (std::size_t each = std::min<std::size_t>(room, 8); lines.size() > room && each > 0; --each) {
    lines.clear();
    for (const Line& paragraph : paragraphs) {
      Lines part = wrapped({paragraph}, width);
      if (part.size() > each) {
        part.resize(each);
        part.back().push_back(inked(" ..", Ink::faint));
      }
      append_lines(lines, part);
    }
  }
  return at_most(std::move(lines), room);
}

/// The left part gives way.
Line spread(const Line& left, const render::InkedText& right, std::size_t width) {
  const std::size_t taken = columns_of({right}) + 1;
  if (taken > width) return cut({right}, width);
  Line line = cut(left, width - taken);
  line.push_back({std::string(width - taken - columns_of(line) + 1, ' ')});
  line.push_back(right);
  return line;
}

std::string clock_text(const Reading& reading) {
  return model::time_text(reading.processes.front().dump->snapshot.time).substr(11, 8) + " UTC";
}

}  // namespace

std::string plain_overview(const Reading& reading, std::size_t width) {
  if (width == 0) width = std::string::npos;
  Line title = title_line(reading);
  title.push_back(inked(" at " + model::time_text(reading.processes.front().dump->snapshot.time)));
  Lines lines = wrapped({title, {}}, width);
  append_lines(lines, wrapped(finding_lines(reading), width));
  for (const Lines& part :
       {pool_table(reading, widest_name_in(width)), group_table(groups_of(reading), widest_name_in(width))}) {
    if (!part.empty()) lines.emplace_back();
    append_lines(lines, part);
  }
  std::string text;
  for (const Line& line : lines) {
    for (const render::InkedText& piece : cut(line, width)) text += piece.text;
    text += '\n';
  }
  return text;
}

TopView::TopView(Reading first) { show(std::move(first)); }

void TopView::show(Reading reading) {
  outdated_ = reading.processes.empty();
  if (outdated_) {
    reading_.notices = std::move(reading.notices);
    reading_.notices.push_back("What follows is the last reading, from " + clock_text(reading_) + '.');
  } else {
    reading_ = std::move(reading);
    groups_ = groups_of(reading_);
  }
  laid_out_ = false;
}

void TopView::open(Page page) {
  if (page == page_) return;
  if (page == Page::group && !groups_.empty()) chosen_ = groups_[std::min(cursor_, groups_.size() - 1)].key;
  page_ = page;
  first_shown_ = 0;
  laid_out_ = false;
}

void TopView::move_by(std::ptrdiff_t lines) {
  std::size_t& place = page_ == Page::overview ? cursor_ : first_shown_;
  place = static_cast<std::size_t>(std::clamp(static_cast<std::ptrdiff_t>(place) + lines, std::ptrdiff_t{0},
                                              std::max<std::ptrdiff_t>(std::ssize(body_), 1) - 1));
  if (page_ == Page::overview && cursor_ < groups_.size()) chosen_ = groups_[cursor_].key;
}

void TopView::press(Key key) {
  // A key means the rows that were last drawn, or would have been.
  if (!laid_out_) lay_out();
  const auto page = static_cast<std::ptrdiff_t>(room_for_body());
  switch (key) {
    case Key::up:
      return move_by(-1);
    case Key::down:
      return move_by(1);
    case Key::page_up:
      return move_by(-page);
    case Key::page_down:
      return move_by(page);
    case Key::first:
      return move_by(-std::ssize(body_));
    case Key::last:
      return move_by(std::ssize(body_));
    case Key::open:
      return open(page_ == Page::overview ? Page::group : page_);
    case Key::back:
      return open(Page::overview);
    case Key::dump:
      return open(page_ == Page::dump ? Page::overview : Page::dump);
    case Key::all:
      all_ = page_ != Page::overview && !all_;
      laid_out_ = false;
      return;
    case Key::pause:
      paused_ = !paused_;
      return;
    default:
      return;
  }
}

void TopView::lay_out_overview() {
  // The groups keep at least a third of the screen.
  const Lines pools =
      at_most(pool_table(reading_, widest_name_in(size_.columns)), std::max<std::size_t>(size_.rows / 4, 3));
  const std::size_t above_groups = size_.rows * 2 / 3, taken = pools.size() + (pools.empty() ? 3 : 4);
  head_ = fitted(finding_lines(reading_), size_.columns, std::max(above_groups, taken + 3) - taken);
  if (!pools.empty()) head_.emplace_back();
  append_lines(head_, pools);
  head_.emplace_back();
  body_ = group_table(groups_, widest_name_in(size_.columns));
  head_.push_back(std::move(body_.front()));
  body_.erase(body_.begin());
}

void TopView::lay_out() {
  laid_out_ = true;
  const auto chosen =
      std::ranges::find_if(groups_, [&](const TopGroup& group) { return group.key == chosen_; });
  if (chosen != groups_.end()) cursor_ = static_cast<std::size_t>(chosen - groups_.begin());
  cursor_ = std::min(cursor_, std::max<std::size_t>(groups_.size(), 1) - 1);
  if (page_ == Page::overview) return lay_out_overview();

  head_.clear();
  Lines lines;
  for (const std::string& notice : reading_.notices) lines.push_back({inked(notice, Ink::alarm)});
  if (page_ == Page::dump) {
    std::vector<render::Samples> dumps;
    dumps.reserve(reading_.processes.size());
    for (const ProcessReading& process : reading_.processes) dumps.emplace_back(process.dump.get(), 1);
    append_lines(lines, render::inked_lines(
                            render::processes(dumps, render::Format::text, {.colour = true, .all = all_})));
  } else if (chosen != groups_.end()) {
    append_lines(lines, group_stacks(*chosen, all_));
  } else {
    lines.push_back({inked("This group has no threads now.", Ink::caution)});
  }
  body_ = wrapped(lines, size_.columns);
}

std::size_t TopView::room_for_body() const {
  return std::max(size_.rows, head_.size() + 3) - head_.size() - 2;
}

Line TopView::top_line(const std::string& status) const {
  const std::string state = paused_ ? "paused" : outdated_ ? "last reading" : status;
  return spread(title_line(reading_),
                inked(clock_text(reading_) + ", " + state, paused_ || outdated_ ? Ink::caution : Ink::plain),
                size_.columns);
}

Line TopView::key_line(std::size_t room) const {
  std::vector<std::pair<const char*, const char*>> keys{{"q", "quit"}};
  if (page_ == Page::overview) {
    keys.insert(keys.end(), {{"Up/Down", "choose"}, {"Enter", "stacks"}, {"d", "whole dump"}});
  } else {
    keys.insert(keys.end(), {{"Esc", "back"}, {"Up/Down", "scroll"}, {"a", all_ ? "fold" : "show all"}});
  }
  keys.emplace_back("p", paused_ ? "go on" : "pause");
  Line line;
  for (const auto& [key, effect] : keys)
    line.insert(line.end(), {inked(key, Ink::bold), inked(std::string(" ") + effect + "  ")});
  const std::string range = std::to_string(first_shown_ + 1) + '-' + std::to_string(first_shown_ + room) +
                            " of " + std::to_string(body_.size());
  return spread(line, inked(body_.size() > room ? range : ""), size_.columns);
}

Screen TopView::screen(Size size, const std::string& status) {
  const bool resized = std::exchange(size_, size) != size;
  if (resized || !laid_out_) lay_out();
  const std::size_t room = room_for_body();
  if (page_ == Page::overview)
    first_shown_ = std::clamp(first_shown_, std::max(cursor_ + 1, room) - room, cursor_);
  first_shown_ = std::min(first_shown_, std::max(body_.size(), room) - room);

  Screen screen{.rows = {top_line(status)}};
  append_lines(screen.rows, head_);
  for (std::size_t i = first_shown_; i < std::min(body_.size(), first_shown_ + room); ++i) {
    screen.rows.push_back(body_[i]);
    if (page_ != Page::overview || i != cursor_) continue;
    screen.rows.back().front().text = ">";
    screen.highlighted = screen.rows.size() - 1;
  }
  screen.rows.resize(std::max<std::size_t>(size.rows, 2) - 1);
  screen.rows.push_back(key_line(room));
  for (Line& row : screen.rows) row = cut(row, size.columns);
  return screen;
}

}  // namespace threadvitals::agent
