threadvitals_component(classify SOURCES followers.cpp frames.cpp place.cpp role.cpp wait_site.cpp USES model)
