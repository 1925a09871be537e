threadvitals_component(ledger SOURCES event.cpp reader.cpp reading.cpp)

# The writer holds the process's one ledger, so only the core library links it.
threadvitals_component(ledger_writer SOURCES account.cpp clock.cpp kinds.cpp region.cpp USES ledger)
