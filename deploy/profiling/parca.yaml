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
      # A Monitor listens on 10074.
      - targets: ["127.0.0.1:10075"]
    # An agent with several targets needs a job for each.
    # params: { process: [shop] }
    profiling_config:
      pprof_config:
        fgprof: { enabled: true, path: /debug/fgprof, delta: true }
        mutex: { enabled: true, path: /debug/pprof/mutex }
        # Parca scrapes these by default, and only Go programs serve them.
        block: { enabled: false }
        goroutine: { enabled: false }
        memory: { enabled: false }
        process_cpu: { enabled: false }
