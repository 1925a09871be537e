threadvitals_test(
  waits
  SOURCES descriptors_test.cpp waits_test.cpp
  LIBRARIES threadvitals_snapshot
  DEPENDS dump_targets)

threadvitals_test(futures SOURCES futures_test.cpp LIBRARIES threadvitals_snapshot threadvitals::core)
