threadvitals_test(
  group
  SOURCES ../pool/faults.cpp
          capacity_test.cpp
          failure_test.cpp
          guest_test.cpp
          lanes_test.cpp
          ledger_test.cpp
          property_test.cpp
          shutdown_test.cpp
          transfer_queue_test.cpp
  LIBRARIES threadvitals::core threadvitals_ledger ${CMAKE_DL_LIBS})

