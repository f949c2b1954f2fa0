package firesteel_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestReadmeExampleRunsInAnEmptyProject(t *testing.T) {
	t.Parallel()
	readme := string(must(os.ReadFile("README.md")))
	blocks := regexp.MustCompile("(?s)```\\w+\n(.*?)```").FindAllStringSubmatch(readme, 3)
	install, program, run := blocks[0][1], blocks[1][1], blocks[2][1]

	project := t.TempDir()
	writeFile(t, filepath.Join(project, "main.go"), program)
	shell := exec.CommandContext(bounded(t), "bash", "-euc", install+run)
	shell.Dir = project
	shell.Env = append(shell.Environ(),
		"FIRESTEEL_CLONE="+absolute("../.."),
		"FIRESTEEL_SERVER=https://"+service.address,
		"FIRESTEEL_TOKEN="+token(),
		"FIRESTEEL_CA_CERT="+file("ca.crt"))
	output, err := shell.CombinedOutput()
	for _, want := range []string{"loading orders\n", "hello JOB_STATE_SUCCEEDED\n"} {
		if err != nil || !strings.Contains(string(output), want) {
			t.Fatalf("want %q, got the error %v and:\n%s", want, err, output)
		}
	}
}
