# For `promtool test rules`. A check with no exp_alerts expects silence.
# Only the pool named bad may alert.
rule_files: [../../deploy/prometheus/alerts.yml]
tests:
  - name: a burst of rejections warns, and then clears
    interval: 1m
    input_series:
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="bad", reason="exhausted"}
        values: 0x9 16x20
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="closing", reason="shutdown"}
        values: 0+9x30
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="restarted", reason="exhausted"}
        values: 500x9 0x20
    alert_rule_test:
      - { eval_time: 9m, alertname: ThreadvitalsPoolExhausted }
      - eval_time: 12m
        alertname: ThreadvitalsPoolExhausted
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: warning }
            exp_annotations:
              summary: A thread pool has refused tasks for lack of room.
              description: >-
                Pool bad of shop on a:1 refused about 16 tasks in 5 minutes. Its exhaustion incident says what
                held the workers.
              runbook: docs/alerts.md#threadvitalspoolexhausted
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 16m, alertname: ThreadvitalsPoolExhausted }

  - name: only lasting rejections of a large share page
    interval: 1m
    input_series:
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="bad", reason="exhausted"}
        values: 0+25x30
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0+75x30
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="burst", reason="exhausted"}
        values: 0x5 9000x25
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="burst"}
        values: 0+75x30
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="trickle", reason="exhausted"}
        values: 0+1x30
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="trickle"}
        values: 0+99x30
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="idle", reason="exhausted"}
        values: 0x30
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="idle"}
        values: 0x30
    alert_rule_test:
      - { eval_time: 5m, alertname: ThreadvitalsPoolSheddingLoad }
      - eval_time: 11m
        alertname: ThreadvitalsPoolSheddingLoad
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: critical }
            exp_annotations:
              summary: A thread pool keeps refusing tasks.
              description: Pool bad of shop on a:1 is refusing 25% of its tasks.
              runbook: docs/alerts.md#threadvitalspoolsheddingload
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad

  - name: the system refuses a thread
    interval: 1m
    input_series:
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="bad", reason="spawn_failed"}
        values: 0x9 3x20
      - series: threadvitals_pool_tasks_rejected_total{job="j", instance="a:1", process="shop", pool="full", reason="exhausted"}
        values: 0+9x30
    alert_rule_test:
      - { eval_time: 9m, alertname: ThreadvitalsPoolCannotStartThreads }
      - eval_time: 12m
        alertname: ThreadvitalsPoolCannotStartThreads
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: critical }
            exp_annotations:
              summary: A thread pool cannot start threads.
              description: >-
                Pool bad of shop on a:1 refused about 3 tasks in 5 minutes, because the system gave it no
                thread.
              runbook: docs/alerts.md#threadvitalspoolcannotstartthreads
              dashboard: /d/threadvitals-threads?var-job=j&var-instance=a%3A1&var-process=shop
      - { eval_time: 16m, alertname: ThreadvitalsPoolCannotStartThreads }

  - name: a pool is saturated for long
    interval: 1m
    input_series:
      - series: threadvitals_pool_saturated_seconds_total{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0+60x30
      - series: threadvitals_pool_saturated_seconds_total{job="j", instance="a:1", process="shop", pool="busy"}
        values: 0+45x30
    alert_rule_test:
      - { eval_time: 12m, alertname: ThreadvitalsPoolSaturated }
      - eval_time: 20m
        alertname: ThreadvitalsPoolSaturated
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: warning }
            exp_annotations:
              summary: A thread pool has no worker to spare.
              description: Pool bad of shop on a:1 has every worker busy, and cannot grow, 100% of the time.
              runbook: docs/alerts.md#threadvitalspoolsaturated
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad

  - name: the head of a queue grows old
    interval: 1m
    input_series:
      - series: threadvitals_pool_oldest_queued_task_age_seconds{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0 60 120 180 0
      - series: threadvitals_pool_oldest_queued_task_age_seconds{job="j", instance="a:1", process="shop", pool="spike"}
        values: 0 0 0 45 0
      - series: threadvitals_pool_oldest_queued_task_age_seconds{job="j", instance="a:1", process="shop", pool="steady"}
        values: 20x4
    alert_rule_test:
      - { eval_time: 2m, alertname: ThreadvitalsQueueAgeing }
      - eval_time: 3m
        alertname: ThreadvitalsQueueAgeing
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: warning }
            exp_annotations:
              summary: Tasks wait too long for a worker.
              description: The oldest task in the queue of pool bad of shop on a:1 has waited 3m 0s.
              runbook: docs/alerts.md#threadvitalsqueueageing
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 4m, alertname: ThreadvitalsQueueAgeing }

  - name: workers die
    interval: 1m
    input_series:
      - series: threadvitals_pool_worker_deaths_total{job="j", instance="a:1", process="shop", pool="bad", cause="exception"}
        values: 0x11 2x20
      - series: threadvitals_pool_worker_deaths_total{job="j", instance="a:1", process="shop", pool="bad", cause="vanished"}
        values: 7x30
    alert_rule_test:
      - { eval_time: 11m, alertname: ThreadvitalsWorkersDying }
      - eval_time: 14m
        alertname: ThreadvitalsWorkersDying
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, cause: exception, severity: warning }
            exp_annotations:
              summary: A thread pool's workers are dying.
              description: >-
                Pool bad of shop on a:1 lost about 2 workers in 10 minutes, with the cause exception.
              runbook: docs/alerts.md#threadvitalsworkersdying
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 23m, alertname: ThreadvitalsWorkersDying }

  - name: tasks are stuck, and then end
    interval: 1m
    input_series:
      - series: threadvitals_pool_stuck_tasks{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0 2 0
    alert_rule_test:
      - { eval_time: 0m, alertname: ThreadvitalsTaskStuck }
      - eval_time: 1m
        alertname: ThreadvitalsTaskStuck
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: warning }
            exp_annotations:
              summary: A task has run for too long.
              description: >-
                Pool bad of shop on a:1 has tasks running past its stuck_after: 2.
              runbook: docs/alerts.md#threadvitalstaskstuck
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 2m, alertname: ThreadvitalsTaskStuck }

  - name: a pool starves, and is freed
    interval: 1m
    input_series:
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", pool="bad", kind="starvation"}
        values: 0 1 0
      - series: threadvitals_findings{job="j", instance="a:1", process="shop", pool="full", kind="exhaustion"}
        values: 1 1 1
    alert_rule_test:
      - { eval_time: 0m, alertname: ThreadvitalsPoolStarved }
      - eval_time: 1m
        alertname: ThreadvitalsPoolStarved
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: critical }
            exp_annotations:
              summary: A thread pool is starved.
              description: >-
                Pool bad of shop on a:1 has work queued, and every worker waits with no time limit.
              runbook: docs/alerts.md#threadvitalspoolstarved
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 2m, alertname: ThreadvitalsPoolStarved }

  - name: a key halts, and is resumed
    interval: 1m
    input_series:
      - series: threadvitals_pool_halted_keys{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0 2 0
    alert_rule_test:
      - { eval_time: 0m, alertname: ThreadvitalsKeyHalted }
      - eval_time: 1m
        alertname: ThreadvitalsKeyHalted
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: critical }
            exp_annotations:
              summary: An executor group has stopped handling a key.
              description: >-
                Group bad of shop on a:1 has keys halted by a failure: 2. Its halted_key incident names them and
                the exception.
              runbook: docs/alerts.md#threadvitalskeyhalted
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
      - { eval_time: 2m, alertname: ThreadvitalsKeyHalted }

  - name: only a lasting, large share of expired tasks warns
    interval: 1m
    input_series:
      - series: threadvitals_pool_tasks_expired_total{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0+20x30
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="bad"}
        values: 0+100x30
      - series: threadvitals_pool_tasks_expired_total{job="j", instance="a:1", process="shop", pool="trickle"}
        values: 0+1x30
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="trickle"}
        values: 0+100x30
      - series: threadvitals_pool_tasks_expired_total{job="j", instance="a:1", process="shop", pool="burst"}
        values: 0x3 90x27
      - series: threadvitals_pool_tasks_submitted_total{job="j", instance="a:1", process="shop", pool="burst"}
        values: 0+100x30
    alert_rule_test:
      - { eval_time: 5m, alertname: ThreadvitalsTasksExpiring }
      - eval_time: 9m
        alertname: ThreadvitalsTasksExpiring
        exp_alerts:
          - exp_labels: { job: j, instance: "a:1", process: shop, pool: bad, severity: warning }
            exp_annotations:
              summary: Tasks expire before a worker takes them.
              description: Pool bad of shop on a:1 is dropping 20% of its tasks as expired.
              runbook: docs/alerts.md#threadvitalstasksexpiring
              dashboard: /d/threadvitals-pool?var-job=j&var-instance=a%3A1&var-process=shop&var-pool=bad
