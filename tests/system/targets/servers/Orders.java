// Orders PORT BACKEND_PORT WORKERS: asks a backend for each path. For each line of its input, it prints how many
// workers are active. Under /locked it asks with a monitor held, and under /future it waits for another thread.
import com.sun.net.httpserver.HttpServer;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.UncheckedIOException;
import java.net.InetSocketAddress;
import java.net.Socket;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Executors;
import java.util.concurrent.ThreadPoolExecutor;

public class Orders {
  static void fetchPrices(int port, String path) {
    try (Socket backend = new Socket("127.0.0.1", port)) {
      backend.getOutputStream().write(("GET " + path + " HTTP/1.0\r\n\r\n").getBytes());
      backend.getInputStream().read(new byte[4096]);
    } catch (IOException error) {
      throw new UncheckedIOException(error);
    }
  }

  public static void main(String[] arguments) throws IOException {
    int backend = Integer.parseInt(arguments[1]);
    var pool = (ThreadPoolExecutor) Executors.newFixedThreadPool(Integer.parseInt(arguments[2]));
    var server = HttpServer.create(new InetSocketAddress("127.0.0.1", Integer.parseInt(arguments[0])), 128);
    server.setExecutor(pool);
    server.createContext("/", exchange -> {
      String path = exchange.getRequestURI().getPath();
      if (path.startsWith("/locked")) {
        synchronized (Orders.class) {
          fetchPrices(backend, path);
        }
      } else if (path.startsWith("/future")) {
        CompletableFuture.runAsync(() -> fetchPrices(backend, path), task -> new Thread(task, "fetcher").start())
            .join();
      } else {
        fetchPrices(backend, path);
      }
      exchange.sendResponseHeaders(200, -1);
      exchange.close();
    });
    server.start();
    var input = new BufferedReader(new InputStreamReader(System.in));
    while (input.readLine() != null) System.out.println(pool.getActiveCount());
    System.exit(0);
  }
}
