// The command line. This is the only file that includes CLI11.
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "dump.hpp"
#include "dump_core.hpp"
#include "exit_status.hpp"
#include "launched.hpp"
#include "observer/base/duration.hpp"
#include "observer/base/fields.hpp"
#include "observer/http/users.hpp"
#include "observer/notify/alert.hpp"
#include "run.hpp"
#include "serve.hpp"
#include "show.hpp"
#include "top/top.hpp"

namespace threadvitals::agent {
namespace {

constexpr const char* alertmanager_variable = "THREADVITALS_ALERTMANAGER_URL";

/// What the chosen subcommand will do; it returns the exit status.
using Action = std::function<int()>;
using Reader = std::function<void(const std::string&)>;

/// An option that may be repeated, and whose reader throws std::invalid_argument for a wrong value.
CLI::Option* add_value(CLI::App& command, const std::string& name, const std::string& placeholder,
                       const std::string& help, const Reader& read) {
  const auto read_each = [name, read](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) read(value);
    } catch (const std::invalid_argument& error) {
      throw CLI::ValidationError(name, error.what());
    }
    return true;
  };
  return command.add_option(name, read_each, help)
      ->type_name(placeholder)
      ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
}

int positive_number(const std::string& text) {
  const int number = base::to_number<int>(text).value_or(0);
  if (number <= 0) throw std::invalid_argument('"' + text + "\" is not a positive whole number");
  return number;
}

std::uint64_t size_in_bytes(std::string text) {
  const std::string typed = text;
  const auto bytes =
      CLI::AsSizeValue(true)(text).empty() ? base::to_number<std::uint64_t>(text) : std::nullopt;
  if (!bytes || *bytes == 0)
    throw std::invalid_argument('"' + typed + "\" is not a size, such as 500MB or 2GiB");
  return *bytes;
}

/// An id or a name. The jstack format has a thread's id in hex.
ThreadChoice thread_choice(const std::string& text) {
  if (text.empty()) throw std::invalid_argument("it is empty");
  const auto id = text.starts_with("0x") ? base::to_number<int>(text, 16) : base::to_number<int>(text);
  if (id && *id <= 0) throw std::invalid_argument('"' + text + "\" is no thread's id");
  return {.text = text, .id = id.value_or(0)};
}

Reader append_to(std::vector<std::string>& list) {
  return [&list](const std::string& value) {
    if (value.empty()) throw std::invalid_argument("it is empty");
    list.push_back(value);
  };
}

std::string existing_folder(const std::string& text) {
  std::error_code ignored;
  if (!std::filesystem::is_directory(text, ignored))
    throw std::invalid_argument('"' + text + "\" is not a folder");
  return text;
}

void add_debug_folders(CLI::App& command, std::vector<std::string>& folders) {
  add_value(command, "--debug-dir", "DIR", "Look here for separate debug files",
            [&folders](const std::string& text) { folders.push_back(existing_folder(text)); });
}

void add_thresholds(CLI::App& command, auto& options) {
  add_value(command, "--exhausted.after", "DURATION",
            "How long a client must wait, with nobody free, for an exhaustion; 0 for never [5s]",
            [&options](const std::string& text) { options.exhausted_after = base::parse_duration(text); });
  std::chrono::milliseconds& duration = options.stall_after;
  add_value(command, "--stall.after", "DURATION",
            "How long a wait must last to be a stall; 0 turns stalls off [10s]",
            [&duration](const std::string& text) { duration = base::parse_duration(text); });
}

void add_group_rules(CLI::App& command, std::vector<watch::GroupRule>& rules) {
  add_value(command, "--group", "REGEX=NAME", "Count the threads whose names match as one group",
            [&rules](const std::string& text) { rules.push_back(watch::parse_group_rule(text)); });
}

void add_target_options(CLI::App& command, Selection& selection) {
  add_value(
      command, "PID", "", "A process id",
      [&selection](const std::string& text) {
        // As `pidof` and `pgrep -d,` print them.
        for (const std::string& word : CLI::detail::split_up(CLI::detail::find_and_replace(text, ",", " "))) {
          if (!base::to_number<int>(word))
            throw std::invalid_argument(
                '"' + word + "\" is no number. For a name, use --name, and for a core file, dump --core");
          selection.pids.push_back(positive_number(word));
        }
      })
      ->expected(1, -1)
      ->allow_extra_args();
  add_value(command, "--name", "NAME", "Every process of this name", append_to(selection.names));
  add_value(command, "--pid-file", "FILE", "The process whose id is in this file",
            append_to(selection.pid_files));
  command.add_flag("--children", selection.children, "Their descendants too");
  CLI::Option* host = command.add_flag("--host", selection.host, "Every service of this machine");
  add_value(command, "--exclude", "REGEX", "With --host, leave out the services whose whole names match",
            append_to(selection.excludes))
      ->needs(host);
}

void require_target(const Selection& selection, const std::string& other_kinds = "") {
  const bool has_some = !selection.pids.empty() || !selection.names.empty() || !selection.pid_files.empty() ||
                        selection.instrumented;
  if (has_some && selection.host)
    throw CLI::ValidationError("--host", "it selects every service, so it takes no other target");
  if (!has_some && !selection.host)
    throw CLI::RequiredError("A target (a PID, " + other_kinds + "--host, --name NAME or --pid-file FILE)");
}

void add_sidecar_options(CLI::App& command, SidecarOptions& options) {
  add_value(command, "--web.listen-address", "ADDRESS",
            "Where to serve; :PORT is every interface [127.0.0.1:10075]",
            [&options](const std::string& text) { options.server.listen = text; });
  add_value(command, "--web.config.file", "FILE",
            "TLS and passwords, in the Prometheus exporter toolkit's YAML",
            [&options](const std::string& text) { options.server.web_config_file = text; });
  add_value(command, "--web.allow-user", "NAME", "Serve every target's dumps to this local user too",
            [&options](const std::string& text) {
              const std::vector<std::string> names = http::split_user_names(text);
              if (names.empty()) throw std::invalid_argument("it is empty");
              for (const std::string& name : names)
                options.server.allowed_users.push_back(http::user_id_of(name));
            });
  command.add_flag("--web.remote-diagnostics", options.server.remote_diagnostics,
                   "Serve dumps to other machines without authentication");
  add_value(command, "--dump.directory", "DIR", "Where incidents are kept [~/.local/state/threadvitals]",
            [&options](const std::string& text) { options.observer.dump_directory = text; });
  add_value(
      command, "--dump.interval", "DURATION", "The least time between incidents of one pool and kind [10m]",
      [&options](const std::string& text) { options.observer.dump_interval = base::parse_duration(text); });
  add_value(command, "--dump.max", "N", "How many incidents to keep for each process [50]",
            [&options](const std::string& text) {
              options.observer.max_dumps = text == "0" ? 0 : positive_number(text);
            });
  add_value(command, "--dump.total-size", "SIZE", "The most that all incidents may take on disk [1GiB]",
            [&options](const std::string& text) { options.observer.max_total_bytes = size_in_bytes(text); });
  add_value(command, "--alertmanager.url", "URL", "Post each incident to this Alertmanager; repeatable",
            [&options](const std::string& text) {
              for (const http::Destination& one : http::alertmanagers_at(text))
                options.alertmanagers.push_back(one);
            })
      ->envname(alertmanager_variable);
  add_value(command, "--alertmanager.label", "NAME=VALUE",
            "Give those alerts this label, such as job or instance", [&options](const std::string& text) {
              for (const auto& [name, value] : notify::parse_labels(text))
                options.observer.alertmanager.labels[name] = value;
            });
  add_thresholds(command, options.observer);
  add_value(command, "--history", "DURATION", "How far back the samples of threads go; 0 takes none [15m]",
            [&options](const std::string& text) { options.observer.history = base::parse_duration(text); });
  add_debug_folders(command, options.observer.debug_directories);
  add_group_rules(command, options.observer.group_rules);
  add_value(command, "--log.level", "LEVEL", "debug, info, warn or error [info]",
            [&options](const std::string& text) { options.log.level = base::log_level_named(text); });
  add_value(command, "--log.format", "FORMAT", "text or json [text]",
            [&options](const std::string& text) { options.log.format = base::log_format_named(text); });
}

void add_report_options(CLI::App& command, ReportOptions& options) {
  add_value(command, "--format", "FORMAT", "text, jstack, json, folded, pprof or trace [text]",
            [&options](const std::string& text) { options.format = format_for_output(text); });
  add_value(command, "--pool", "NAME", "Only this pool's workers, and the threads they wait for",
            [&options](const std::string& text) { options.pool = text; });
  add_value(command, "--thread", "NAME|TID", "Only the threads of this name, or this one",
            [&options](const std::string& text) { options.threads.push_back(thread_choice(text)); });
  command.add_flag("--all", options.all, "Fold nothing in text: every thread and every frame");
  command.add_flag("--lines", options.lines, "Add files, lines and inlined frames");
  add_debug_folders(command, options.debug_directories);
  command.add_flag("--debuginfod", options.debuginfod, "Ask the servers in DEBUGINFOD_URLS for debug files");
  command.add_flag("--check", options.check,
                   "Exit with 3 on a hang that cannot clear, and 1 if that is not known");
}

void add_core_options(CLI::App& command, CoreOptions& options) {
  const auto add_once = [&](const std::string& name, const std::string& placeholder, const std::string& help,
                            const Reader& read) {
    return add_value(command, name, placeholder, help, read)
        ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  };
  const auto set = [](std::string& path) {
    return [&path](const std::string& text) {
      if (text.empty()) throw std::invalid_argument("it is empty");
      path = text;
    };
  };
  CLI::Option* core =
      add_once("--core", "FILE", "A core file, in place of a live process", set(options.file));
  add_once("--executable", "FILE", "The core file's program, if it has moved", set(options.executable))
      ->needs(core);
  add_once("--sysroot", "DIR", "The folder that stands for / in the core file's paths",
           [&options](const std::string& text) { options.sysroot = existing_folder(text); })
      ->needs(core);
}

void refuse_live_options(const CLI::App& command) {
  for (const char* name : {"PID", "--name", "--pid-file", "--children", "--host", "--thorough",
                           "--stall.after", "--exhausted.after", "--count", "--interval"}) {
    if (command.count(name) > 0)
      throw CLI::ValidationError(name, "this is for a live process, and does not go with --core");
  }
}

void add_dump(CLI::App& app, Action& action) {
  const auto options = std::make_shared<DumpOptions>();
  CLI::App& command = *app.add_subcommand("dump", "Print what every thread of a process is doing");
  add_target_options(command, options->selection);
  add_report_options(command, options->report);
  command.add_flag("--thorough", options->thorough,
                   "Interrupt threads to finish their stacks, at the risk of EINTR");
  add_thresholds(command, *options);
  add_value(command, "--count", "N", "Take this many dumps and merge them [1]",
            [options](const std::string& text) { options->count = positive_number(text); });
  add_value(command, "--interval", "DURATION", "The time between those dumps [100ms]",
            [options](const std::string& text) { options->interval = base::parse_duration(text); });
  const auto core = std::make_shared<CoreOptions>();
  add_core_options(command, *core);
  command.callback([options, core, &command, &action] {
    if (!core->file.empty()) {
      refuse_live_options(command);
      action = [options, core] { return dump_core(*core, options->report); };
      return;
    }
    require_target(options->selection, "--core FILE, ");
    action = [options] { return dump(*options); };
  });
}

void add_show(CLI::App& app, Action& action) {
  const auto options = std::make_shared<ShowOptions>();
  CLI::App& command = *app.add_subcommand("show", "Print a saved JSON dump or incident, in any format");
  add_value(command, "FILE", "", "The JSON file, or - for standard input",
            [options](const std::string& text) { options->file = text; })
      ->required()
      ->multi_option_policy(CLI::MultiOptionPolicy::Throw);
  add_report_options(command, options->report);
  command.callback([options, &action] { action = [options] { return show(*options); }; });
}

void add_top(CLI::App& app, Action& action) {
  const auto options = std::make_shared<TopOptions>();
  CLI::App& command =
      *app.add_subcommand("top", "Show findings, pools and thread groups live in the terminal");
  add_target_options(command, options->selection);
  command.add_flag("--once", options->once, "Print one plain screen, as into a pipe");
  add_value(command, "--interval", "DURATION", "The time between readings [2s]",
            [options](const std::string& text) {
              options->interval = base::parse_duration(text);
              if (options->interval < shortest_reading_interval || options->interval > std::chrono::hours(24))
                throw std::invalid_argument("it must be between 250ms and 24h");
            });
  add_thresholds(command, options->observer);
  add_debug_folders(command, options->observer.debug_directories);
  add_group_rules(command, options->observer.group_rules);
  command.callback([options, &action] {
    require_target(options->selection);
    action = [options] { return top(*options); };
  });
}

void add_serve(CLI::App& app, Action& action) {
  const auto options = std::make_shared<SidecarOptions>();
  CLI::App& command =
      *app.add_subcommand("serve", "Watch processes, and serve their metrics, dumps and incidents");
  add_target_options(command, options->selection);
  command.add_flag("--instrumented", options->selection.instrumented,
                   "Every visible process that links the library");
  add_sidecar_options(command, *options);
  command.callback([options, &action] {
    require_target(options->selection, "--instrumented, ");
    action = [options] { return serve(*options); };
  });
}

void add_run(CLI::App& app, Action& action, const std::vector<std::string>& program) {
  const auto options = std::make_shared<SidecarOptions>();
  CLI::App& command =
      *app.add_subcommand("run", "Start a command and serve for it: run [OPTIONS] -- COMMAND...");
  command.add_flag("--children", options->selection.children, "Watch its descendants too");
  const auto timeout = std::make_shared<std::chrono::milliseconds>();
  add_value(command, "--timeout", "DURATION", "Then dump it and its descendants, end them, and exit with 124",
            [timeout](const std::string& text) { *timeout = base::parse_duration(text); });
  add_sidecar_options(command, *options);
  command.allow_extras()->callback([options, timeout, &command, &action, &program] {
    if (!command.remaining().empty()) {
      throw CLI::ValidationError(command.remaining().front(), "no such option. The command goes after --");
    }
    if (program.empty()) throw CLI::RequiredError("A command, after --,");
    // It may hold a password, and a command with a Monitor would post every incident a second time.
    ::unsetenv(alertmanager_variable);
    // Jobs that run side by side must not compete for a port.
    options->serves = command.count("--timeout") == 0 || command.count("--web.listen-address") > 0;
    action = [options, program, timeout] { return run(*options, program, *timeout); };
  });
}

/// Takes away the command of `run`, which must reach it exactly as it was typed.
std::vector<std::string> split_off_program(std::vector<std::string>& words) {
  const auto mark = std::find(words.begin(), words.end(), "--");
  if (mark == words.end() || words.front() != "run") return {};
  std::vector<std::string> program(mark + 1, words.end());
  words.erase(mark, words.end());
  return program;
}

int complain(std::string_view message, int status) {
  warn(message);
  return status;
}

int run_command_line(std::vector<std::string> words) {
  const std::vector<std::string> program = split_off_program(words);
  CLI::App app("Thread health for native Linux services", "threadvitals");
  app.set_version_flag("--version", "threadvitals " THREADVITALS_VERSION);
  app.require_subcommand(0, 1);
  app.get_formatter()->column_width(36);
  Action action;
  add_dump(app, action);
  add_show(app, action);
  add_top(app, action);
  add_serve(app, action);
  add_run(app, action, program);

  const auto is_named_first = [&](const CLI::App* command) { return command->check_name(words.front()); };
  if (!words.empty() && !words.front().starts_with('-') && app.get_subcommands(is_named_first).empty()) {
    return complain(
        '"' + words.front() +
            "\" is no command. Choose dump, show, top, serve or run, as in: threadvitals dump 1234",
        exit_wrong_usage);
  }
  try {
    std::reverse(words.begin(), words.end());  // CLI11 takes them from the back.
    app.parse(words);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    const std::string topic =
        app.get_subcommands().empty() ? "" : app.get_subcommands().front()->get_name() + ' ';
    return complain(error.what() + ("\nSee threadvitals " + topic + "--help."), exit_wrong_usage);
  }
  if (action) return action();
  std::fputs(app.help().c_str(), stderr);
  return exit_wrong_usage;
}

}  // namespace
}  // namespace threadvitals::agent

int main(int argc, char** argv) {
  namespace agent = threadvitals::agent;
  agent::undo_launcher();
  // Work moves from thread to thread, and each heap would grow to hold the largest piece.
  ::mallopt(M_ARENA_MAX, 1);
  try {
    return agent::run_command_line({argv + 1, argv + argc});
  } catch (const std::invalid_argument& error) {
    return agent::complain(error.what(), agent::exit_wrong_usage);
  } catch (const std::exception& error) {
    return agent::complain(error.what(), agent::exit_failure);
  }
}
