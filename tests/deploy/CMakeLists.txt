set(promtool ${PROJECT_SOURCE_DIR}/build/servers/bin/promtool)
add_test(NAME prometheus_config COMMAND ${promtool} check config ${PROJECT_SOURCE_DIR}/deploy/prometheus/prometheus.yml)
add_test(NAME alert_rules COMMAND ${promtool} test rules pool_alerts.yml process_alerts.yml
         WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})

if(THREADVITALS_HEAVY_TESTS)
  add_test(NAME deploy_node_modules COMMAND ${PROJECT_SOURCE_DIR}/scripts/setup-node)
  set_tests_properties(deploy_node_modules PROPERTIES LABELS heavy FIXTURES_SETUP deploy_node_modules)

  add_test(NAME alert_rules_prometheus3 COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/prometheus3.sh)
  set_tests_properties(alert_rules_prometheus3 PROPERTIES LABELS heavy SKIP_RETURN_CODE 77)

  foreach(name dashboards panels queries scenarios manifests confinement image)
    add_test(NAME deploy_${name} COMMAND env THREADVITALS_PROGRAMS=${CMAKE_RUNTIME_OUTPUT_DIRECTORY} node
                                         ${CMAKE_CURRENT_SOURCE_DIR}/${name}.test.js)
    set_tests_properties(deploy_${name} PROPERTIES TIMEOUT 600 LABELS heavy FIXTURES_REQUIRED deploy_node_modules)
  endforeach()
  # It floods the disk, and an incident's file is waited for only so long.
  set_tests_properties(deploy_image PROPERTIES TIMEOUT 1800 DEPENDS
                                               "watch;monitor;agent;host;findings;example;deploy_panels;deploy_scenarios;deploy_confinement")
endif()
