# An unmodified memcached with the agent beside it, and a Prometheus and Grafana that have the rules and the
# dashboards: docker compose -f deploy/compose.yaml up --build
# Put your own service in the place of `app`, and its program's name in the agent's command.
name: threadvitals

services:
  app:
    image: memcached:1.6
    user: &user "11211:11211"

  threadvitals:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    image: threadvitals:0.3.0
    command:
      - serve
      - --name=memcached
      - --web.listen-address=:10075
      # A published port's peer is not on loopback, so it gets only metrics and health. The flag below opens
      # dumps and the live page to every user of this machine, and to the other containers.
      # - --web.remote-diagnostics
    pid: service:app
    user: *user
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    read_only: true
    # The agent ends with the app's PID namespace.
    restart: unless-stopped
    ports: ["127.0.0.1:10075:10075"]
    volumes: ["incidents:/var/lib/threadvitals"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - metrics:/prometheus

  grafana:
    image: grafana/grafana:12.4.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/fleet.json
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ../dashboards:/etc/grafana/dashboards:ro

volumes:
  incidents:
  metrics:
