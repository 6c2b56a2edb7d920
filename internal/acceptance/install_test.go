package acceptance

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"terraform-provider-preflight/internal/lab"
)

// installInto runs make install, with the lab's binary in place of a new build.
func installInto(t *testing.T, home string, args ...string) (string, error) {
	t.Helper()
	args = append([]string{"--assume-old=build", "install", "BINARY=" + lab.Binary()}, args...)
	cmd := exec.CommandContext(t.Context(), "make", args...)
	cmd.Dir, cmd.Env = lab.ModuleRoot(), []string{"HOME=" + home, "PATH=" + os.Getenv("PATH")}
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func TestInstall(t *testing.T) {
	t.Parallel()
	home := filepath.Join(t.TempDir(), "a home")
	output, err := installInto(t, home)
	if err != nil {
		t.Fatalf("make install: %v\n%s", err, output)
	}
	command := filepath.Join(home, ".local", "bin", "preflight")
	says(t, output, "Command line: "+command, "is not on your PATH")

	version, err := exec.CommandContext(t.Context(), command, "version").Output()
	must(t, err)
	says(t, string(version), "terraform-provider-preflight")

	// The lab has no network, and this takes its CLI configuration away.
	for _, program := range []string{"terraform", "tofu"} {
		t.Run(program, func(t *testing.T) {
			m := newModule(t, `output "matches" {
  value = provider::preflight::fargate_selector_matches({ namespace = "kube-*" }, "kube-system", {})
}`)
			m.Program, m.Env = program, []string{"HOME=" + home, "TF_CLI_CONFIG_FILE="}
			says(t, m.apply(), "matches = true")
		})
	}

	t.Run("again", func(t *testing.T) {
		output, err := installInto(t, home)
		if err != nil {
			t.Fatalf("make install: %v\n%s", err, output)
		}
		neverSays(t, output, "replaced")
	})

	t.Run("beside another preflight", func(t *testing.T) {
		other := filepath.Join(t.TempDir(), "preflight")
		must(t, os.WriteFile(other, []byte("another program"), 0o600))
		output, err := installInto(t, home, "BINDIR="+filepath.Dir(other))
		if err == nil {
			t.Error("make install succeeded")
		}
		says(t, output, "is another program")
		if content, _ := os.ReadFile(other); string(content) != "another program" {
			t.Error("the other program was replaced")
		}
	})

	t.Run("with a version that Terraform cannot read", func(t *testing.T) {
		output, err := installInto(t, home, "VERSION=dev")
		if err == nil {
			t.Error("make install succeeded")
		}
		says(t, output, "is not like 1.2.3")
	})
}
