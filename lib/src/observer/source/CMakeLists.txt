threadvitals_component(
  source
  SOURCES live/denial.cpp
          live/ledger_search.cpp
          live/proc/cgroup.cpp
          live/proc/hidden.cpp
          live/proc/maps.cpp
          live/proc/resources.cpp
          live/proc/task.cpp
          live/proc/task_folder.cpp
          live/ptrace_interrupter.cpp
          live/signal_handler.cpp
          live/signal_interrupter.cpp
          live/target.cpp
          stack_copy.cpp
          thread_ids.cpp
  USES base ledger model)

# The signal handler stays installed, so its code must outlive a dlclose. It must also never enter the
# dynamic loader to bind a symbol.
target_link_options(threadvitals_source INTERFACE LINKER:-z,nodelete LINKER:-z,now)
