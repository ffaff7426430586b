// SPDX-License-Identifier: BSD-3-Clause

import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.channels.Pipe;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.atomic.AtomicLong;

/** A secret in a class crosses threads, a locked and mapped file, and a pipe. */
public final class Keeper extends Thread {
    private static final byte[] SECRET = "@MARKER@".getBytes();
    private static final AtomicLong total = new AtomicLong();

    @Override
    public void run() {
        for (int step = 0; step < 2000; step++) {
            total.addAndGet(new String(SECRET).repeat(10).hashCode());
        }
    }

    private static void expectSecret(String place, ByteBuffer copy) {
        if (!copy.equals(ByteBuffer.wrap(SECRET))) {
            throw new IllegalStateException("the " + place + " does not hold the secret");
        }
        System.out.println("the " + place + " holds the secret");
    }

    public static void main(String[] arguments) throws Exception {
        Keeper[] workers = {new Keeper(), new Keeper(), new Keeper()};
        for (Keeper worker : workers) {
            worker.start();
        }
        for (Keeper worker : workers) {
            worker.join();
        }
        System.gc();
        System.out.println("total " + total);

        Path path = Files.createTempFile("secret", null);
        try (FileChannel file = FileChannel.open(path, StandardOpenOption.READ, StandardOpenOption.WRITE)) {
            file.lock();
            file.map(FileChannel.MapMode.READ_WRITE, 0, SECRET.length).put(SECRET);
        }
        Pipe pipe = Pipe.open();
        pipe.sink().write(ByteBuffer.wrap(SECRET));

        System.out.println("paused");
        System.in.read();

        ByteBuffer received = ByteBuffer.allocate(2 * SECRET.length);
        pipe.source().read(received);
        expectSecret("pipe", received.flip());
        expectSecret("file", ByteBuffer.wrap(Files.readAllBytes(path)));
    }
}
