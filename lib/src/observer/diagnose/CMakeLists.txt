threadvitals_component(diagnose SOURCES combined.cpp cycles.cpp exhaustion.cpp findings.cpp stall.cpp starvation.cpp
                                        summary.cpp waiting_clients.cpp USES classify model)
