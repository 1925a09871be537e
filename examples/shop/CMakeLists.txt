add_executable(shop operations.cpp shop.cpp)
threadvitals_compile_options(shop)
# So that a dump shows every operation, also one that ends in a call.
target_compile_options(shop PRIVATE -fno-optimize-sibling-calls)
target_link_libraries(shop PRIVATE threadvitals::threadvitals threadvitals_httplib)

add_executable(inventory inventory.cpp)
threadvitals_compile_options(inventory)
target_link_libraries(inventory PRIVATE Threads::Threads)
