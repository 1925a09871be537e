import java.util.concurrent.CountDownLatch;

/** As many blocked threads as the argument says, as deep as the native crowd's. Ends with its input. */
public class Crowd {
  static final CountDownLatch never = new CountDownLatch(1);

  static void innermost_frame(CountDownLatch arrived) {
    arrived.countDown();
    try {
      never.await();
    } catch (InterruptedException error) {
      throw new IllegalStateException(error);
    }
  }

  static void descend(int level, CountDownLatch arrived) {
    if (level == 0) {
      innermost_frame(arrived);
    } else {
      descend(level - 1, arrived);
    }
  }

  public static void main(String[] arguments) throws Exception {
    final int count = Integer.parseInt(arguments[0]);
    final CountDownLatch arrived = new CountDownLatch(count);
    for (int i = 0; i < count; ++i) {
      final Thread thread = new Thread(() -> descend(20, arrived));
      thread.setDaemon(true);
      thread.start();
    }
    arrived.await();
    System.out.println("ready");
    System.in.read();
  }
}
