// The workloads of workloads.hpp on ThreadPoolExecutor. Each line of input is a request, answered in tasks a second:
//   tiny PRODUCERS WORKERS CAPACITY      handoff      eager

import java.util.Scanner;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;

public class JdkPool {
  static final long RUN_NANOS = 100_000_000;

  public static void main(String[] arguments) throws Exception {
    for (int i = 0; i < 5; i++) {
      tiny(2, 2, 1024);
      bursts(handOff());
      bursts(new Eager());
    }
    System.out.println("ready");
    for (Scanner in = new Scanner(System.in); in.hasNext();) {
      String request = in.next();
      System.out.println(request.equals("tiny") ? tiny(in.nextInt(), in.nextInt(), in.nextInt())
                                                : bursts(request.equals("eager") ? new Eager() : handOff()));
    }
  }

  static double tiny(int producers, int workers, int capacity) throws Exception {
    var pool = new ThreadPoolExecutor(workers, workers, 1, TimeUnit.MINUTES, new ArrayBlockingQueue<>(capacity));
    pool.setRejectedExecutionHandler((task, full) -> {
      try {
        full.getQueue().put(task);
      } catch (InterruptedException error) {
        throw new IllegalStateException(error);
      }
    });
    pool.prestartAllCoreThreads();
    var sent = new AtomicLong();
    var threads = new Thread[producers];
    long start = System.nanoTime();
    for (int i = 0; i < producers; i++) {
      threads[i] = new Thread(() -> {
        long count = 0;
        for (; count % 256 != 0 || System.nanoTime() - start < RUN_NANOS; count++) pool.execute(() -> {});
        sent.addAndGet(count);
      });
      threads[i].start();
    }
    for (Thread thread : threads) thread.join();
    while (pool.getCompletedTaskCount() < sent.get()) TimeUnit.MICROSECONDS.sleep(200);
    return finish(pool, sent.get(), start);
  }

  static double bursts(ThreadPoolExecutor pool) throws Exception {
    long sent = 0;
    long start = System.nanoTime();
    for (; System.nanoTime() - start < RUN_NANOS; sent += 32) {
      var done = new CountDownLatch(32);
      for (int i = 0; i < 32; i++) pool.execute(done::countDown);
      done.await();
    }
    return finish(pool, sent, start);
  }

  static double finish(ThreadPoolExecutor pool, long tasks, long start) throws Exception {
    double rate = tasks * 1e9 / (System.nanoTime() - start);
    pool.shutdown();
    pool.awaitTermination(1, TimeUnit.MINUTES);
    return rate;
  }

  static ThreadPoolExecutor handOff() {
    return new ThreadPoolExecutor(0, 200, 1, TimeUnit.MINUTES, new SynchronousQueue<>(),
                                  new ThreadPoolExecutor.CallerRunsPolicy());
  }

  /** Grows before it queues, which the JDK does only over a queue that pretends to be full. */
  static class Eager extends ThreadPoolExecutor {
    static class Reluctant extends LinkedBlockingQueue<Runnable> {
      Eager pool;

      @Override
      public boolean offer(Runnable task) {
        int threads = pool.getPoolSize();
        return (pool.open.get() <= threads || threads == pool.getMaximumPoolSize()) && super.offer(task);
      }
    }

    final AtomicInteger open = new AtomicInteger();

    Eager() {
      super(1, 200, 1, TimeUnit.MINUTES, new Reluctant());
      ((Reluctant) getQueue()).pool = this;
    }

    @Override
    public void execute(Runnable task) {
      open.incrementAndGet();
      super.execute(task);
    }

    @Override
    protected void afterExecute(Runnable task, Throwable error) {
      open.decrementAndGet();
    }
  }
}
