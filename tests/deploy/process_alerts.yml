# For `promtool test rules`. A check with no exp_alerts expects silence.
# Only the process named shop may alert.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: threads deadlock, and the process is restarted
    interval: 1m
    input_series:
      - series: threadvitals_deadlocked_threads{job="j", instance="a:1", process="shop"}
        values: 0 2 0
    alert_rule_test:
      - { eval_time: 0m, alertname: ThreadvitalsDeadlock }
      - eval_time: 1m
        alertname: ThreadvitalsDeadlock
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: critical }
            exp_annotations:
              summary: Threads are deadlocked.
              description: >-
                shop on a:1 has threads in a cycle of waits: 2. Save its incident, then restart it.
              runbook: docs/alerts.md#threadvitalsdeadlock
              dashboard: /d/threadvitals-threads?var-job=j&var-instance=a%3A1&var-process=shop
      - { eval_time: 2m, alertname: ThreadvitalsDeadlock }

  - name: a lock is abandoned
    interval: 1m
    input_series:
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", kind="abandoned_lock"}
        values: 0 1 0
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", kind="deadlock"}
        values: 1 1 1
    alert_rule_test:
      - { eval_time: 0m, alertname: ThreadvitalsAbandonedLock }
      - eval_time: 1m
        alertname: ThreadvitalsAbandonedLock
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: critical }
            exp_annotations:
              summary: Threads wait for a lock whose owner has exited.
              description: >-
                shop on a:1 has threads that wait for an abandoned lock. Save its incident, then restart it.
              runbook: docs/alerts.md#threadvitalsabandonedlock
              dashboard: /d/threadvitals-threads?var-job=j&var-instance=a%3A1&var-process=shop
      - { eval_time: 2m, alertname: ThreadvitalsAbandonedLock }

  - name: a stall lasts; one that clears at once, and another kind of finding, do not count
    interval: 1m
    input_series:
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", kind="stall"}
        values: 0 1 1 0
      - series: threadvitals_findings{job="j", instance="a:1", process="brief", kind="stall"}
        values: 0 0 1 0
      - series: threadvitals_findings{job="j", instance="a:1", process="brief", kind="stuck_task", pool="p"}
        values: 1x4
    alert_rule_test:
      - { eval_time: 1m, alertname: ThreadvitalsStall }
      - eval_time: 2m
        alertname: ThreadvitalsStall
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: Threads are held up by a lock or by another process.
              description: >-
                shop on a:1 has been stalled for over a minute. Its stall incident says who holds the threads up,
                and what that one is doing.
              runbook: docs/alerts.md#threadvitalsstall
              dashboard: /d/threadvitals-threads?var-job=j&var-instance=a%3A1&var-process=shop
      - { eval_time: 3m, alertname: ThreadvitalsStall }

  - name: a process dies with work in hand
    interval: 1m
    input_series:
      - series: threadvitals_incidents_total{job="j", instance="a:1", process="shop", kind="unclean_exit"}
        values: 0x4 1x20
      - series: threadvitals_incidents_total{job="j", instance="a:1", process="shop", kind="exhaustion"}
        values: 0+1x25
    alert_rule_test:
      - { eval_time: 4m, alertname: ThreadvitalsUncleanExit }
      - eval_time: 5m
        alertname: ThreadvitalsUncleanExit
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: A process died with tasks running or queued.
              description: >-
                shop on a:1 died without calling exit. Its incident lists the tasks that were lost.
              runbook: docs/alerts.md#threadvitalsuncleanexit
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
      - { eval_time: 16m, alertname: ThreadvitalsUncleanExit }

  - name: a target stays away; a worker that ended, and a restart, do not count
    interval: 1m
    input_series:
      - series: threadvitals_up{job="j", instance="a:1", process="shop"}
        values: 1 0x20
      - series: threadvitals_up{job="j", instance="a:1", process="nginx-2"}
        values: 1 0x5 stale
      - series: threadvitals_up{job="j", instance="a:1", process="restarted"}
        values: 1 0 0 1x20
    alert_rule_test:
      - { eval_time: 6m, alertname: ThreadvitalsProcessDown }
      - eval_time: 7m
        alertname: ThreadvitalsProcessDown
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: critical }
            exp_annotations:
              summary: A process that the agent watches is not running.
              description: The agent on a:1 has not seen shop for over 6 minutes.
              runbook: docs/alerts.md#threadvitalsprocessdown
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1

  - name: a Monitor stops answering; another exporter's failure is not ours
    interval: 1m
    input_series:
      - series: up{job="j", instance="a:1"}
        values: 1 1 0x60 1
      - series: threadvitals_build_info{job="j", instance="a:1", version="0.1.0"}
        values: 1 1 stale
      - series: up{job="node", instance="a:9100"}
        values: 0x63
    alert_rule_test:
      - { eval_time: 3m, alertname: ThreadvitalsTargetDown }
      - eval_time: 60m
        alertname: ThreadvitalsTargetDown
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", severity: critical }
            exp_annotations:
              summary: Prometheus cannot scrape threadvitals.
              description: >-
                a:1 of job j has not answered for over 2 minutes, so no other threadvitals alert can fire for
                it.
              runbook: docs/alerts.md#threadvitalstargetdown
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
      - { eval_time: 63m, alertname: ThreadvitalsTargetDown }

  - name: a job named for threadvitals has never answered
    interval: 1m
    input_series:
      - series: up{job="threadvitals", instance="a:1"}
        values: 0x5
    alert_rule_test:
      - { eval_time: 1m, alertname: ThreadvitalsTargetDown }
      - eval_time: 2m
        alertname: ThreadvitalsTargetDown
        exp_alerts:
          - exp_labels: { job: threadvitals, instance: "a:1", severity: critical }
            exp_annotations:
              summary: Prometheus cannot scrape threadvitals.
              description: >-
                a:1 of job threadvitals has not answered for over 2 minutes, so no other threadvitals alert can fire for
                it.
              runbook: docs/alerts.md#threadvitalstargetdown
              dashboard: /d/threadvitals-fleet?var-job=threadvitals&var-instance=a%3A1

  - name: the observer may not read stacks
    interval: 1m
    input_series:
      - series: threadvitals_stacks_readable{job="j", instance="a:1", process="shop"}
        values: 0x20
      - series: threadvitals_stacks_readable{job="j", instance="a:1", process="allowed"}
        values: 1x20
      - series: threadvitals_deadlocked_threads{job="j", instance="a:1", process="allowed"}
        values: 0x20
    alert_rule_test:
      - { eval_time: 14m, alertname: ThreadvitalsStacksUnreadable }
      - eval_time: 15m
        alertname: ThreadvitalsStacksUnreadable
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: threadvitals cannot read a process's stacks.
              description: >-
                The stacks of shop on a:1 cannot all be read, so its deadlocks, stalls and starved pools go unseen.
              runbook: docs/alerts.md#threadvitalsstacksunreadable
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1

  - name: the observer may read stacks, but cannot check them all
    interval: 1m
    input_series:
      - series: threadvitals_stacks_readable{job="j", instance="a:1", process="shop"}
        values: 1x20
      - series: threadvitals_deadlocked_threads{job="j", instance="a:1", process="shop"}
        values: 0 stale
      - series: threadvitals_locks_readable{job="j", instance="a:1", process="shop"}
        values: 1x20
      - series: threadvitals_stacks_readable{job="j", instance="a:1", process="java"}
        values: 1x20
      - series: threadvitals_locks_readable{job="j", instance="a:1", process="java"}
        values: 0x20
    alert_rule_test:
      - { eval_time: 15m, alertname: ThreadvitalsStacksUnreadable }
      - eval_time: 16m
        alertname: ThreadvitalsStacksUnreadable
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: threadvitals cannot read a process's stacks.
              description: >-
                The stacks of shop on a:1 cannot all be read, so its deadlocks, stalls and starved pools go unseen.
              runbook: docs/alerts.md#threadvitalsstacksunreadable
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1

  - name: clients wait
    interval: 1m
    input_series:
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", kind="exhaustion"}
        values: 0 1x3 0x3
      - series: threadvitals_findings{job="j", instance="a:1", process="batch", kind="exhaustion", pool="io"}
        values: 1x8
    alert_rule_test:
      - { eval_time: 1m, alertname: ThreadvitalsClientsWaiting }
      - eval_time: 3m
        alertname: ThreadvitalsClientsWaiting
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: critical }
            exp_annotations:
              summary: Clients wait, and nobody is free to serve them.
              description: >-
                Clients of shop on a:1 have been kept waiting for over a minute. Its exhaustion incident says what
                holds its workers.
              runbook: docs/alerts.md#threadvitalsclientswaiting
              dashboard: /d/threadvitals-threads?var-job=j&var-instance=a%3A1&var-process=shop
      - { eval_time: 6m, alertname: ThreadvitalsClientsWaiting }

  - name: dumps fail
    interval: 1m
    input_series:
      - series: threadvitals_dump_failures_total{job="j", instance="a:1", process="shop"}
        values: 0x16 2x20
    alert_rule_test:
      - { eval_time: 16m, alertname: ThreadvitalsDumpsFailing }
      - eval_time: 18m
        alertname: ThreadvitalsDumpsFailing
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: Dumps cannot be taken or stored.
              description: About 2 dumps of shop on a:1 failed in 15 minutes. The log says why.
              runbook: docs/alerts.md#threadvitalsdumpsfailing
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
      - { eval_time: 33m, alertname: ThreadvitalsDumpsFailing }

  - name: posts to Alertmanager keep failing
    interval: 1m
    input_series:
      - series: threadvitals_notifications_total{job="j", instance="a:1", process="shop", outcome="failed"}
        values: 0+2x15 30x10
      - series: threadvitals_notifications_total{job="j", instance="a:1", process="once", outcome="failed"}
        values: 0x2 4x23
      - series: threadvitals_notifications_total{job="j", instance="a:1", process="once", outcome="sent"}
        values: 0+1x25
    alert_rule_test:
      - { eval_time: 5m, alertname: ThreadvitalsNotificationsFailing }
      - eval_time: 8m
        alertname: ThreadvitalsNotificationsFailing
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, severity: warning }
            exp_annotations:
              summary: Incidents are not reaching Alertmanager.
              description: >-
                The incidents of shop on a:1 cannot be posted, so its alerts lack their cause. The log says why.
              runbook: docs/alerts.md#threadvitalsnotificationsfailing
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
      - { eval_time: 20m, alertname: ThreadvitalsNotificationsFailing }

  - name: limits leave out processes, incidents and pools
    interval: 1m
    input_series:
      - series: threadvitals_unwatched_processes{job="j", instance="a:1"}
        values: 0x60 40x30 0x60
      - series: threadvitals_evicted_incidents_total{job="j", instance="a:1"}
        values: 0x60 3x90
      - series: threadvitals_ledger_overflow{job="j", instance="a:1", process="shop"}
        values: 0x60 2x30 0x60
    alert_rule_test:
      - { eval_time: 70m, alertname: ThreadvitalsLimitReached }
      - eval_time: 80m
        alertname: ThreadvitalsLimitReached
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", limit: processes, severity: warning }
            exp_annotations:
              summary: A limit makes threadvitals leave something out.
              description: threadvitals on a:1 has reached its processes limit, and leaves out about 40.
              runbook: docs/alerts.md#threadvitalslimitreached
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
          - exp_labels: { job: j, instance: "a:1", limit: disk, severity: warning }
            exp_annotations:
              summary: A limit makes threadvitals leave something out.
              description: threadvitals on a:1 has reached its disk limit, and leaves out about 3.
              runbook: docs/alerts.md#threadvitalslimitreached
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
          - exp_labels: { job: j, instance: "a:1", process: shop, limit: ledger, severity: warning }
            exp_annotations:
              summary: A limit makes threadvitals leave something out.
              description: threadvitals on a:1 has reached its ledger limit, and leaves out about 2.
              runbook: docs/alerts.md#threadvitalslimitreached
              dashboard: /d/threadvitals-fleet?var-job=j&var-instance=a%3A1
      - { eval_time: 130m, alertname: ThreadvitalsLimitReached }
