# The troubles that ./demo can bring upon the shop, told in the verbs that it defines.
# shellcheck shell=bash

# Name, kind of incident, alert, and what happens. A hiccup is too short for either.
scenarios() {
  cat <<TABLE
exhaustion        exhaustion      PoolExhausted  a dependency hangs, and every worker waits for it (the default)
exhaustion-lock   exhaustion      PoolExhausted  the workers wait for a lock, whose holder waits for the dependency
exhaustion-cpu    exhaustion      PoolExhausted  the workers all compute, for 20 seconds
exhaustion-mixed  exhaustion      PoolExhausted  the workers are in several places, and no one cause stands out
exhaustion-burst  exhaustion      PoolExhausted  a burst has drained before the agent looks
stuck-task        stuck_task      TaskStuck      one task waits for the dependency for too long
starvation        starvation      PoolStarved    every worker waits for a task that is queued behind it
deadlock          deadlock        Deadlock       two tasks take two locks in opposite orders
abandoned-lock    abandoned_lock  AbandonedLock  a thread exits with a lock held
worker-death      worker_death    WorkersDying   an exception escapes from a task
halted-key        halted_key      KeyHalted      a bad message stops one key of an executor group
unclean-exit      unclean_exit    UncleanExit    the shop is killed with tasks running, and the agent reports it
tuning            starvation      PoolExhausted  a starved pool turns customers away, and is cured by editing a file
unmodified        exhaustion      ClientsWaiting a dependency hangs behind gunicorn, which links nothing of ours
hiccup            none            none           a lock holds the workers up for 3 seconds, and /history names it
TABLE
}

# The scenarios that only an observer outside the process can show.
needs_agent() { [[ $1 == exhaustion-burst || $1 == unclean-exit || $1 == unmodified ]]; }

# A Monitor follows the pools file. The agent never changes its target.
needs_monitor() { [[ $1 == tuning ]]; }

# In seconds. It is short only where the demo would otherwise wait a minute.
stuck_after() { if [[ $1 == stuck-task || $1 == starvation ]]; then echo 2; else echo 60; fi; }

# The pool's 8 workers are busy by now, so 16 of these are queued and 16 turned away.
crowd() { customers checkout '[101-132]'; }

play_exhaustion() {
  step "The inventory hangs, and 40 customers arrive."
  hang inventory
  customers checkout '[1-8]'
  await_workers 8 shop::reserve_stock
  crowd
}

play_unmodified() {
  step "The agent has found the workers by itself:"
  show_pools
  step "The inventory hangs, and 24 customers arrive."
  hang inventory
  customers checkout '[1-24]'
}

play_exhaustion-lock() {
  step "The inventory hangs while a restock holds the stock's lock, and 39 more customers arrive."
  hang inventory
  customers restock '[1-8]'
  await_workers 8 shop::restock
  await_workers 1 shop::reserve_stock
  crowd
}

play_exhaustion-cpu() {
  step "8 customers ask for recommendations, which take 20 seconds to compute, and 32 more arrive."
  customers recommend '[1-8]'
  await_workers 8 shop::recommend
  crowd
}

play_exhaustion-mixed() {
  step "The inventory hangs. Workers gather in it and behind two locks, and 32 more customers arrive."
  hang inventory
  customers checkout '[1-2]'
  customers restock '[3-5]'
  customers pay '[6-8]'
  await_workers 4 shop::reserve_stock
  await_workers 3 shop::restock
  await_workers 3 shop::pay
  crowd
}

play_exhaustion-burst() {
  step "The inventory stalls while 40 customers arrive, and recovers. The agent is held up meanwhile."
  hang inventory
  customers checkout '[1-8]'
  await_workers 8 shop::reserve_stock
  hang agent
  crowd
  await_answers 16 EXHAUSTED
  resume inventory
  await_answers 24 'done'
  resume agent
}

play_stuck-task() {
  step "The inventory hangs under one checkout. The pool's stuck_after is 2 s."
  hang inventory
  customers checkout 1
}

play_starvation() {
  step "8 customers buy bundles at once. Each task submits another to the same pool, and waits for it."
  hang inventory
  customers bundle '[1-8]'
  await_workers 8 shop::reserve_stock
  resume inventory
}

play_deadlock() {
  step "A payment locks the wallet and then the till, while a refund locks the till and then the wallet."
  hang inventory
  customers pay 1
  customers refund 2
  await_workers 2 shop::reserve_stock
  resume inventory
}

play_abandoned-lock() {
  step "The thread that prints an invoice finds an empty cart, and returns without unlocking the printer."
  customers invoice empty
}

play_worker-death() {
  step "A task that mails a receipt throws, and nobody holds its future."
  customers receipt 1
}

play_halted-key() {
  step "An empty cart is sold. The handler that books each till's sales in order throws."
  customers sale empty
}

play_unclean-exit() {
  step "The inventory hangs under 3 checkouts, and the shop is killed, as by the kernel's OOM killer."
  hang inventory
  customers checkout '[1-3]'
  await_workers 3 shop::reserve_stock
  kill_shop
}

play_tuning() {
  play_starvation
  await_queued 8
  step "32 more customers arrive. The queue has room for 8, and nothing leaves it."
  crowd
  await_answers 24 EXHAUSTED
}

cure_tuning() {
  step "The person on call puts one line in the pools file."
  tune 'threadname=orders&corethreads=32&threads=32&queues=100'
  await_answers 16 'done'
  echo "The 16 customers who were waiting are served. Another 32 arrive."
  crowd
  await_answers 48 'done'
  echo "They are all served, with no restart."
}

play_hiccup() {
  step "The inventory stalls for 3 seconds while a restock holds the stock's lock, and 7 more wait for it."
  hang inventory
  customers restock '[1-8]'
  await_workers 8 shop::restock
  sleep 3
  # A busy machine is sampled less often.
  await_history shop::stock_mutex
  resume inventory
  await_answers 8 'done'
}
