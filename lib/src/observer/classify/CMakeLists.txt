threadvitals_component(classify SOURCES followers.cpp frames.cpp place.cpp role.cpp USES model)
