package lelb;

import java.io.DataInput;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** Lists of fields as Python frames them: their number, then each with its length. */
final class Wire {
    private final byte[][] fields;

    Wire(DataInput in) throws IOException {
        fields = new byte[in.readInt()][];
        for (int i = 0; i < fields.length; i++) {
            fields[i] = new byte[in.readInt()];
            in.readFully(fields[i]);
        }
    }

    int size() {
        return fields.length;
    }

    byte[] bytes(int i) {
        return fields[i];
    }

    String text(int i) throws IOException {
        return new String(fields[i], "UTF-8");
    }

    long number(int i) throws IOException {
        return Long.parseLong(text(i));
    }

    List<String> texts() throws IOException {
        List<String> texts = new ArrayList<String>();
        for (int i = 0; i < fields.length; i++) {
            texts.add(text(i));
        }
        return texts;
    }

    long[] numbers() throws IOException {
        long[] numbers = new long[fields.length];
        for (int i = 0; i < fields.length; i++) {
            numbers[i] = number(i);
        }
        return numbers;
    }
}
