// Makes allocations and new threads fail, for every library in the process.
#pragma once

namespace threadvitals::test {

/// About one in so many allocations fails, on every thread but the main one; 0 is none.
void fail_allocations(unsigned one_in);
unsigned long failed_allocations();

void refuse_threads(bool refuse);

}  // namespace threadvitals::test
