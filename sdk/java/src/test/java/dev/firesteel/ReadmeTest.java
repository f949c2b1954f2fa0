package dev.firesteel;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.io.TempDir;

@ExtendWith(Service.Shared.class)
class ReadmeTest {
  @Test
  void exampleRunsInAnEmptyProject(Service service, @TempDir Path project) throws Exception {
    List<String> blocks =
        Pattern.compile("(?s)```\\w+\n(.*?)```")
            .matcher(Files.readString(Path.of("README.md")))
            .results()
            .map(block -> block.group(1))
            .toList();
    // The first block installs the package, which ./check has done.
    Files.writeString(project.resolve("pom.xml"), blocks.get(1));
    Files.writeString(project.resolve("Hello.java"), blocks.get(2));
    var shell = new ProcessBuilder("bash", "-euc", blocks.get(3));
    shell.environment().put("FIRESTEEL_SERVER", "https://" + service.address());
    shell.environment().put("FIRESTEEL_TOKEN", Files.readString(service.file("token")));
    shell.environment().put("FIRESTEEL_CA_CERT", service.file("ca.crt").toString());

    assertThat(Service.run(shell, project))
        .contains("loading orders\n", "hello JOB_STATE_SUCCEEDED\n");
  }
}
