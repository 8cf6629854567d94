// Takes the units of work to do. Each part is hot in its turn, and goes up the tiers as it runs.

import java.io.InputStream;
import java.lang.invoke.MethodHandles;
import java.util.function.IntUnaryOperator;

public class Workload {

  static int looping(int n) {
    int x = 1;
    for (int i = 0; i < n; i++) {
      x = x * x + i;
    }
    return x;
  }

  static int small(int x, int i) {
    return x * x + i;
  }

  static int inlining(int n) {
    int x = 1;
    for (int i = 0; i < n; i++) x = small(x, i);
    return x;
  }

  static int recursing(int depth, int x) {
    return depth == 0 ? x : recursing(depth - 1, x + 1) ^ x;
  }

  // Code that becomes garbage, and whose addresses are used again.
  static int collect(byte[] classFile) throws Exception {
    Class<?> copy = MethodHandles.lookup().defineHiddenClass(classFile, true).lookupClass();
    IntUnaryOperator own = (IntUnaryOperator) copy.getDeclaredConstructor().newInstance();
    int x = 0;
    for (int i = 0; i < 400; i++) x ^= own.applyAsInt(10000);
    System.gc();
    return x;
  }

  public static void main(String[] arguments) throws Exception {
    int work = Integer.parseInt(arguments[0]);
    int result = 0;
    for (int i = 0; i < work * 400; i++) result ^= looping(100000);
    for (int i = 0; i < work * 400; i++) result ^= inlining(100000);
    for (int i = 0; i < work * 80000; i++) result ^= recursing(200, i);
    try (InputStream file = Workload.class.getResourceAsStream("Fleeting.class")) {
      byte[] classFile = file.readAllBytes();
      for (int i = 0; i < work * 4; i++) result ^= collect(classFile);
    }
    System.out.println(result);
  }
}

class Fleeting implements IntUnaryOperator {
  public int applyAsInt(int n) {
    int x = 1;
    for (int i = 0; i < n; i++) x = x * x + i;
    return x;
  }
}
