if(THREADVITALS_UNWIND_LIBRARY)
  threadvitals_test(
    stack
    SOURCES machine_code_test.cpp signal_interrupter_test.cpp
    LIBRARIES threadvitals_stack ${CMAKE_DL_LIBS})
endif()
