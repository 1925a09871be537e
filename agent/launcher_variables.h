#pragma once

/// The launcher puts this before the name of each variable that the loader must not see.
#define THREADVITALS_HIDDEN_PREFIX "THREADVITALS_HIDDEN_"
