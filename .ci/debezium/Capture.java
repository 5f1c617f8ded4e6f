import io.debezium.engine.ChangeEvent;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;

/**
 * Runs Debezium's embedded engine, and writes a line of JSON for each message: `Capture OUTPUT LAST NAME=VALUE...`.
 * It ends after the first message whose value holds the text LAST.
 */
public class Capture {
  public static void main(String[] args) throws IOException {
    var settings = new Properties();
    for (int i = 2; i < args.length; i++) settings.setProperty(args[i].split("=", 2)[0], args[i].split("=", 2)[1]);
    var output = Files.newBufferedWriter(Path.of(args[0]));
    DebeziumEngine.ChangeConsumer<ChangeEvent<String, String>> write = (messages, committer) -> {
      try {
        for (var message : messages) {
          output.write("{\"key\":" + message.key() + ",\"value\":" + message.value() + "}\n");
          if (message.value() == null || !message.value().contains(args[1])) continue;
          output.close();
          Runtime.getRuntime().halt(0);
        }
        output.flush();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    };
    DebeziumEngine.CompletionCallback fail = (succeeded, message, error) -> {
      System.err.println(message);
      if (error != null) error.printStackTrace();
      Runtime.getRuntime().halt(1);
    };
    DebeziumEngine.create(Json.class).using(settings).using(fail).notifying(write).build().run();
  }
}
