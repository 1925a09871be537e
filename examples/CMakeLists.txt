# quickstart/ is a project of its own, built against an installation.

pkg_check_modules(example_httplib REQUIRED IMPORTED_TARGET cpp-httplib)

add_executable(shop shop/shop.cpp)
threadvitals_compile_options(shop)
target_link_libraries(shop PRIVATE threadvitals::threadvitals PkgConfig::example_httplib)

add_executable(inventory shop/inventory.cpp)
threadvitals_compile_options(inventory)
target_link_libraries(inventory PRIVATE Threads::Threads)
