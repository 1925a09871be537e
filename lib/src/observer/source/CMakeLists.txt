threadvitals_component(
  source
  SOURCES live/denial.cpp
          live/ledger_search.cpp
          live/listeners.cpp
          live/live_kernel.cpp
          live/live_process.cpp
          live/network.cpp
          live/perf_sample.cpp
          live/proc/cgroup.cpp
          live/proc/hidden.cpp
          live/proc/descriptor_index.cpp
          live/proc/file_locks.cpp
          live/proc/maps.cpp
          live/proc/socket_table.cpp
          live/sockets.cpp
          live/proc/task.cpp
          live/proc/task_folder.cpp
          live/ptrace_interrupter.cpp
          live/seccomp.cpp
          live/signal_handler.cpp
          live/signal_interrupter.cpp
          live/socket_diagnostics.cpp
          live/stack_capture.cpp
          live/surroundings.cpp
          live/target.cpp
          live/task_clocks.cpp
          live/thread_timings.cpp
          stack_copy.cpp
          thread_ids.cpp
          ${THREADVITALS_PROCESSOR}/registers.cpp
  USES base ledger model)

# The signal handler stays installed, so its code must outlive a dlclose. It must also never enter the
# dynamic loader to bind a symbol.
target_link_options(threadvitals_source INTERFACE LINKER:-z,nodelete LINKER:-z,now)
