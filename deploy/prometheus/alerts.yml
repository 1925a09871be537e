# Prometheus alerting rules for threadvitals. Each has a section in docs/alerts.md.
# `dashboard` is a path on your Grafana.
groups:
  - name: threadvitals-pools
    rules:
      - alert: ThreadvitalsPoolExhausted
        expr: sum without (reason) (increase(threadvitals_pool_tasks_rejected_total{reason="exhausted"}[5m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A thread pool has refused tasks for lack of room.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} refused about
            {{ printf "%.0f" $value }} tasks in 5 minutes. Its exhaustion incident says what held the workers.
          runbook: docs/alerts.md#threadvitalspoolexhausted
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      # The wait is longer than the window, so that one burst pages nobody.
      - alert: ThreadvitalsPoolSheddingLoad
        expr: |
          sum without (reason) (rate(threadvitals_pool_tasks_rejected_total{reason="exhausted"}[3m]))
          / (
            sum without (reason) (rate(threadvitals_pool_tasks_rejected_total{reason="exhausted"}[3m]))
            + rate(threadvitals_pool_tasks_submitted_total[3m])
          ) > 0.05
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: A thread pool keeps refusing tasks.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} is refusing
            {{ humanizePercentage $value }} of its tasks.
          runbook: docs/alerts.md#threadvitalspoolsheddingload
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      - alert: ThreadvitalsPoolCannotStartThreads
        expr: sum without (reason) (increase(threadvitals_pool_tasks_rejected_total{reason="spawn_failed"}[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: A thread pool cannot start threads.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} refused about
            {{ printf "%.0f" $value }} tasks in 5 minutes, because the system gave it no thread.
          runbook: docs/alerts.md#threadvitalspoolcannotstartthreads
          dashboard: /d/threadvitals-threads?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}

      - alert: ThreadvitalsPoolSaturated
        expr: rate(threadvitals_pool_saturated_seconds_total[5m]) > 0.9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A thread pool has no worker to spare.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} has every worker busy,
            and cannot grow, {{ humanizePercentage $value }} of the time.
          runbook: docs/alerts.md#threadvitalspoolsaturated
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      - alert: ThreadvitalsQueueAgeing
        expr: threadvitals_pool_oldest_queued_task_age_seconds > 30
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Tasks wait too long for a worker.
          description: >-
            The oldest task in the queue of pool {{ $labels.pool }} of {{ $labels.process }} on
            {{ $labels.instance }} has waited {{ humanizeDuration $value }}.
          runbook: docs/alerts.md#threadvitalsqueueageing
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      # A pool that drops stale tasks keeps its queue young and refuses little, so the rules above miss it.
      - alert: ThreadvitalsTasksExpiring
        expr: rate(threadvitals_pool_tasks_expired_total[3m]) / rate(threadvitals_pool_tasks_submitted_total[3m]) > 0.05
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Tasks expire before a worker takes them.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} is dropping
            {{ humanizePercentage $value }} of its tasks as expired.
          runbook: docs/alerts.md#threadvitalstasksexpiring
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      - alert: ThreadvitalsWorkersDying
        expr: increase(threadvitals_pool_worker_deaths_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A thread pool's workers are dying.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} lost about
            {{ printf "%.0f" $value }} workers in 10 minutes, with the cause {{ $labels.cause }}.
          runbook: docs/alerts.md#threadvitalsworkersdying
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      # This and the next have no `for`: the pool's own stuck_after has already passed.
      - alert: ThreadvitalsTaskStuck
        expr: threadvitals_pool_stuck_tasks > 0
        labels: { severity: warning }
        annotations:
          summary: A task has run for too long.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} has tasks running past
            its stuck_after: {{ $value }}.
          runbook: docs/alerts.md#threadvitalstaskstuck
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      - alert: ThreadvitalsPoolStarved
        expr: sum without (kind) (threadvitals_findings{kind="starvation"}) > 0
        labels: { severity: critical }
        annotations:
          summary: A thread pool is starved.
          description: >-
            Pool {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} has work queued, and
            every worker waits with no time limit.
          runbook: docs/alerts.md#threadvitalspoolstarved
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

      - alert: ThreadvitalsKeyHalted
        expr: threadvitals_pool_halted_keys > 0
        labels: { severity: critical }
        annotations:
          summary: An executor group has stopped handling a key.
          description: >-
            Group {{ $labels.pool }} of {{ $labels.process }} on {{ $labels.instance }} has keys halted by a
            failure: {{ $value }}. Its halted_key incident names them and the exception.
          runbook: docs/alerts.md#threadvitalskeyhalted
          dashboard: /d/threadvitals-pool?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}&var-pool={{ urlquery $labels.pool }}

  - name: threadvitals-processes
    rules:
      - alert: ThreadvitalsDeadlock
        expr: threadvitals_deadlocked_threads > 0
        labels: { severity: critical }
        annotations:
          summary: Threads are deadlocked.
          description: >-
            {{ $labels.process }} on {{ $labels.instance }} has threads in a cycle of waits: {{ $value }}.
            Save its incident, then restart it.
          runbook: docs/alerts.md#threadvitalsdeadlock
          dashboard: /d/threadvitals-threads?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}

      - alert: ThreadvitalsAbandonedLock
        expr: sum without (kind, pool) (threadvitals_findings{kind="abandoned_lock"}) > 0
        labels: { severity: critical }
        annotations:
          summary: Threads wait for a lock whose owner has exited.
          description: >-
            {{ $labels.process }} on {{ $labels.instance }} has threads that wait for an abandoned lock. Save
            its incident, then restart it.
          runbook: docs/alerts.md#threadvitalsabandonedlock
          dashboard: /d/threadvitals-threads?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}

      # An exhaustion with no pool is that of a listener. Unread input alone may be back-pressure.
      - alert: ThreadvitalsClientsWaiting
        expr: sum without (kind, pool) (threadvitals_findings{kind="exhaustion", pool=""}) > 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: Clients wait, and nobody is free to serve them.
          description: >-
            Clients of {{ $labels.process }} on {{ $labels.instance }} have been kept waiting for over a minute.
            Its exhaustion incident says what holds its workers.
          runbook: docs/alerts.md#threadvitalsclientswaiting
          dashboard: /d/threadvitals-threads?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}

      # A stall may clear, and one that does so within a minute leaves only its incident.
      - alert: ThreadvitalsStall
        expr: sum without (kind, pool) (threadvitals_findings{kind="stall"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Threads are held up by a lock or by another process.
          description: >-
            {{ $labels.process }} on {{ $labels.instance }} has been stalled for over a minute. Its stall
            incident says who holds the threads up, and what that one is doing.
          runbook: docs/alerts.md#threadvitalsstall
          dashboard: /d/threadvitals-threads?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}&var-process={{ urlquery $labels.process }}

      - alert: ThreadvitalsUncleanExit
        expr: sum without (kind) (increase(threadvitals_incidents_total{kind="unclean_exit"}[10m])) > 0
        labels: { severity: warning }
        annotations:
          summary: A process died with tasks running or queued.
          description: >-
            {{ $labels.process }} on {{ $labels.instance }} died without calling exit. Its incident lists the
            tasks that were lost.
          runbook: docs/alerts.md#threadvitalsuncleanexit
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

      # A child process that ends in the normal way stays at 0 for five minutes, and must not alert.
      - alert: ThreadvitalsProcessDown
        expr: threadvitals_up == 0
        for: 6m
        labels: { severity: critical }
        annotations:
          summary: A process that the agent watches is not running.
          description: >-
            The agent on {{ $labels.instance }} has not seen {{ $labels.process }} for over 6 minutes.
          runbook: docs/alerts.md#threadvitalsprocessdown
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

  - name: threadvitals-observers
    rules:
      # A Monitor is often scraped under its service's own job name, so it is known by what it has served.
      - alert: ThreadvitalsTargetDown
        expr: |
          up{job=~".*threadvitals.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(threadvitals_build_info[1d]))
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Prometheus cannot scrape threadvitals.
          description: >-
            {{ $labels.instance }} of job {{ $labels.job }} has not answered for over 2 minutes, so no other
            threadvitals alert can fire for it.
          runbook: docs/alerts.md#threadvitalstargetdown
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

      # A process that could not be checked has no threadvitals_deadlocked_threads, rather than a 0.
      # Nobody can mend that for musl or a JVM, so those do not alert.
      - alert: ThreadvitalsStacksUnreadable
        expr: |
          threadvitals_stacks_readable == 0
          or (threadvitals_stacks_readable unless threadvitals_deadlocked_threads unless threadvitals_locks_readable == 0)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: threadvitals cannot read a process's stacks.
          description: >-
            The stacks of {{ $labels.process }} on {{ $labels.instance }} cannot all be read, so its
            deadlocks, stalls and starved pools go unseen.
          runbook: docs/alerts.md#threadvitalsstacksunreadable
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

      - alert: ThreadvitalsDumpsFailing
        expr: increase(threadvitals_dump_failures_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: Dumps cannot be taken or stored.
          description: >-
            About {{ printf "%.0f" $value }} dumps of {{ $labels.process }} on {{ $labels.instance }} failed
            in 15 minutes. The log says why.
          runbook: docs/alerts.md#threadvitalsdumpsfailing
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

      # The wait is longer than the window, so that a restart of Alertmanager does not fire it.
      - alert: ThreadvitalsNotificationsFailing
        expr: sum without (outcome) (increase(threadvitals_notifications_total{outcome!="sent"}[3m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Incidents are not reaching Alertmanager.
          description: >-
            The incidents of {{ $labels.process }} on {{ $labels.instance }} cannot be posted, so its alerts
            lack their cause. The log says why.
          runbook: docs/alerts.md#threadvitalsnotificationsfailing
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}

      - alert: ThreadvitalsLimitReached
        expr: |
          label_replace(threadvitals_unwatched_processes > 0, "limit", "processes", "", "")
          or label_replace(increase(threadvitals_evicted_incidents_total[1h]) > 0, "limit", "disk", "", "")
          or label_replace(threadvitals_ledger_overflow > 0, "limit", "ledger", "", "")
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A limit makes threadvitals leave something out.
          description: >-
            threadvitals on {{ $labels.instance }} has reached its {{ $labels.limit }} limit, and leaves out
            about {{ printf "%.0f" $value }}.
          runbook: docs/alerts.md#threadvitalslimitreached
          dashboard: /d/threadvitals-fleet?var-job={{ urlquery $labels.job }}&var-instance={{ urlquery $labels.instance }}
