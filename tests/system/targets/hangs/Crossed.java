// Two threads enter two monitors in opposite orders.
import java.util.concurrent.Phaser;

public class Crossed {
  static final Phaser bothHold = new Phaser(3);

  static void transfer(Object from, Object to) {
    synchronized (from) {
      bothHold.arriveAndAwaitAdvance();
      synchronized (to) {
        System.out.println("got through");
      }
    }
  }

  public static void main(String[] arguments) {
    Object left = new Object(), right = new Object();
    new Thread(() -> transfer(left, right)).start();
    new Thread(() -> transfer(right, left)).start();
    bothHold.arriveAndAwaitAdvance();
    System.out.println("crossed");
  }
}
