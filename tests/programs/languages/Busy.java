// Says that it is ready once its methods are compiled, and runs until it is killed.
public class Busy {
    static long mix(long seed) {
        for (int i = 0; i < 2000; i++)
            seed = seed * 31 + (seed >>> 7);
        return seed;
    }

    static long round(long seed) {
        java.util.HashMap<Long, String> names = new java.util.HashMap<>();
        for (int i = 0; i < 50; i++)
            names.put(seed = mix(seed), "n" + i);
        return seed + names.size();
    }

    public static void main(String[] arguments) {
        long seed = 1;
        for (long turn = 0; seed != 0; turn++) {
            seed = round(seed) | 1;
            if (turn == 5000)
                System.out.println("ready 1");
        }
    }
}
