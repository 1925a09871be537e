# Has Parca scrape the agent's wall-time and lock profiles: parca --config-path parca.yaml
#
# NOT RUN: this follows Parca's source, and has not been tried with Parca.
# Profiles reveal code, so start the agent with --web.allow-user parca, or give it passwords.

object_storage:
  bucket:
    type: FILESYSTEM
    config:
      directory: ./data

scrape_configs:
  - job_name: threadvitals
    scrape_interval: 15s
    static_configs:
      # A Monitor listens on 10074. An agent needs an entry for each of its services. Do not name a service in
      # `params`: the `seconds` of one profile would leak into the other, and contention would read as 0.
      - targets: ["127.0.0.1:10075"]
        labels: { service: shop, __param_process: shop }
    profiling_config:
      pprof_config:
        fgprof: { enabled: true, path: /debug/fgprof, delta: true }
        mutex: { enabled: true, path: /debug/pprof/mutex }
        # Parca scrapes these by default, and only Go programs serve them.
        block: { enabled: false }
        goroutine: { enabled: false }
        memory: { enabled: false }
        process_cpu: { enabled: false }
