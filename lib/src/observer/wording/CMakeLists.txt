threadvitals_component(wording SOURCES episode.cpp examine.cpp exhaustion_chain.cpp incident.cpp
                                       lock_findings.cpp pool_findings.cpp processes.cpp
                                       summary.cpp threads.cpp waiting_clients.cpp waits.cpp USES diagnose)
