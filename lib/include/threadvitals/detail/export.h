#pragma once

/* The libraries hide every symbol that does not carry this. */
#define THREADVITALS_EXPORT __attribute__((visibility("default")))
