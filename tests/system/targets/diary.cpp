// Knows nothing of threadvitals. It obeys one order a line, and answers each with its own record of what its
// workers do: for each one, its id, its function, and the id of the thread that it waits for.
//
//   shuffle    some workers take up something else, by the seed that is its argument
//   hiccup     the main thread takes g_sessions and keeps it until the next order, while all workers want it
//   rest       all workers wait for work
#include <semaphore.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <iostream>
#include <mutex>
#include <random>
#include <string>
#include <thread>

std::mutex g_sessions;

struct Worker {
  struct Job {
    const char* name;
    void (*run)(Worker&);
  };

  std::atomic<pid_t> id{0};
  std::atomic<const Job*> job{nullptr};
  /// It is about to block in its job, with no system call before that.
  std::atomic<bool> in_place{false};
  std::atomic<bool> released{false};
  sem_t next_job{};
  sem_t release{};
  std::array<int, 2> pipe{};
};

// The first two differ in nothing but their names, so only the whole stack tells them apart.
void await_price(Worker& worker) {
  worker.in_place = true;
  ::sem_wait(&worker.release);
}

void await_stock(Worker& worker) {
  worker.in_place = true;
  ::sem_wait(&worker.release);
}

void read_reply(Worker& worker) {
  char byte = 0;
  worker.in_place = true;
  if (::read(worker.pipe[0], &byte, 1) != 1) ::_exit(1);
}

void compute(Worker& worker) {
  ::prctl(PR_SET_NAME, "run-worker");
  worker.in_place = true;
  while (!worker.released) {
  }
  ::prctl(PR_SET_NAME, "worker");
}

void expire_sessions(Worker& worker) {
  const std::lock_guard lock(g_sessions);
  worker.in_place = true;
  ::sem_wait(&worker.release);
}

void handle_request(Worker& worker) {
  worker.in_place = true;
  const std::lock_guard lock(g_sessions);
}

constexpr std::array plain_jobs{Worker::Job{"await_price", await_price},
                                Worker::Job{"await_stock", await_stock},
                                Worker::Job{"read_reply", read_reply}, Worker::Job{"compute", compute}};
constexpr Worker::Job holding{"expire_sessions", expire_sessions};
constexpr Worker::Job waiting{"handle_request", handle_request};

std::array<Worker, 8> workers;
pid_t holder = 0;

void wait_for_work(Worker& worker) { ::sem_wait(&worker.next_job); }

void work(Worker& worker) {
  ::prctl(PR_SET_NAME, "worker");
  worker.id = ::gettid();
  for (;;) {
    wait_for_work(worker);
    worker.job.load()->run(worker);
    worker.job = nullptr;
  }
}

void begin(Worker& worker, const Worker::Job& job) {
  worker.in_place = worker.released = false;
  worker.job = &job;
  ::sem_post(&worker.next_job);
  while (!worker.in_place) ::usleep(50);
}

/// A waiter's job ends only once the lock is free.
void end(Worker& worker) {
  const Worker::Job* job = worker.job;
  if (job == nullptr) return;
  worker.released = true;
  if (job->run == read_reply && ::write(worker.pipe[1], "x", 1) != 1) ::_exit(1);
  if (job->run != read_reply && job->run != compute && job != &waiting) ::sem_post(&worker.release);
  while (worker.job != nullptr) ::usleep(50);
}

void end_all(const Worker::Job& job) {
  for (Worker& worker : workers) {
    if (worker.job == &job) end(worker);
  }
}

void rest() {
  end_all(holding);
  for (Worker& worker : workers) end(worker);
  holder = 0;
}

void shuffle(std::mt19937& random) {
  if (random() % 4 == 0) {
    end_all(holding);
    end_all(waiting);
    holder = 0;
  }
  for (Worker& worker : workers) {
    if (worker.job == &holding || worker.job == &waiting || random() % 3 != 0) continue;
    end(worker);
    const std::size_t choice = random() % (plain_jobs.size() + 3);
    if (choice < plain_jobs.size()) {
      begin(worker, plain_jobs.at(choice));
    } else if (choice > plain_jobs.size()) {
      begin(worker, holder == 0 ? holding : waiting);
      if (holder == 0) holder = worker.id;
    }
  }
}

void write_record() {
  for (const Worker& worker : workers) {
    const Worker::Job* job = worker.job;
    std::cout << worker.id << ' ' << (job != nullptr ? job->name : "wait_for_work") << ' '
              << (job == &waiting ? holder : 0) << ' ';
  }
  std::cout << std::endl;
}

void compact_sessions(std::string& next_order) {
  const std::lock_guard lock(g_sessions);
  holder = ::getpid();
  for (Worker& worker : workers) begin(worker, waiting);
  write_record();
  std::getline(std::cin, next_order);
}

int main(int argc, char** argv) {
  ::prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  std::mt19937 random(argc > 1 ? std::stoul(argv[1]) : 1);
  for (Worker& worker : workers) {
    ::sem_init(&worker.next_job, 0, 0);
    ::sem_init(&worker.release, 0, 0);
    if (::pipe(worker.pipe.data()) != 0) return 1;
    std::thread(work, std::ref(worker)).detach();
    while (worker.id == 0) ::usleep(50);
  }
  std::cout << "ready" << std::endl;
  for (std::string order; std::getline(std::cin, order);) {
    if (order == "hiccup") {
      rest();
      compact_sessions(order);
    }
    if (order == "shuffle") shuffle(random);
    if (order == "rest") rest();
    write_record();
  }
  ::_exit(0);
}
