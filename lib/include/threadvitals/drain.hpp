// Lets a program finish its work before it ends.
//
//   server.stop();                            // take no more requests
//   if (!tv::drain(20s)) std::quick_exit(1);  // the log says what was left
#pragma once

#include <chrono>

#include <threadvitals/detail/export.h>

namespace threadvitals {

/// Ends every periodic job, and waits until all pools, groups and probes of the process are idle at once.
/// They accept tasks meanwhile and afterwards, so follow-up tasks run, and delayed ones do at their time. A
/// halted key's messages count as work, and a probe's long-lived tasks do not.
///
/// If the time runs out, it logs what is left and returns false. Any thread may call it, but no signal
/// handler. In a task it would wait for that task, and can only time out.
THREADVITALS_EXPORT bool drain(std::chrono::duration<double> timeout);

}  // namespace threadvitals
