package acceptance

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/mirror"
)

var mirroredPlatforms = []string{"linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64", "windows_amd64", "windows_arm64"}

func runIn(t *testing.T, dir, program string, args ...string) (string, error) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	return string(output), err
}

// scripts/check-builds.sh compiles for other platforms. Here a few bytes stand for each of those, which are only summed.
func TestMirror(t *testing.T) {
	t.Parallel()
	dir, stage := t.TempDir(), t.TempDir()
	version, err := runIn(t, lab.ModuleRoot(), "scripts/version.sh")
	must(t, err)
	version = strings.TrimSpace(version)
	other := filepath.Join(stage, "other")
	var lockFlags []string
	for _, platform := range mirroredPlatforms {
		must(t, os.WriteFile(other, []byte(platform), 0o600))
		program := other
		if platform == runtime.GOOS+"_"+runtime.GOARCH {
			program = lab.Binary()
		}
		must(t, mirror.Add(dir, "0.0.1", platform, other))
		must(t, mirror.Add(dir, version, platform, program))
		lockFlags = append(lockFlags, "-platform="+platform)
	}
	says(t, fmt.Sprint(mirror.Add(dir, version, "darwin_arm64", other)), "has another build of "+version)

	server := httptest.NewTLSServer(http.FileServer(http.Dir(dir)))
	t.Cleanup(server.Close)
	certificate := filepath.Join(stage, "ca.pem")
	must(t, os.WriteFile(certificate, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))

	for _, program := range []string{"terraform", "tofu"} {
		for _, way := range []struct{ name, method, flag string }{
			{"filesystem", fmt.Sprintf("filesystem_mirror { path = %q }", dir), "-fs-mirror=" + dir},
			{"network", fmt.Sprintf("network_mirror { url = %q }", server.URL+"/"), "-net-mirror=" + server.URL + "/"},
		} {
			t.Run(program+" "+way.name, func(t *testing.T) {
				home := t.TempDir()
				must(t, os.WriteFile(filepath.Join(home, ".terraformrc"), []byte("provider_installation {\n"+way.method+"\n}\n"), 0o600))
				m := newModule(t, `output "ok" { value = provider::preflight::fargate_selector_matches({ namespace = "*" }, "a", {}) }`)
				m.Program, m.Env = program, []string{"HOME=" + home, "TF_CLI_CONFIG_FILE=", "SSL_CERT_FILE=" + certificate}
				says(t, exampleCommand(m, "init"), "preflight v"+version)
				exampleCommand(m, append([]string{"providers", "lock", way.flag}, lockFlags...)...)
				lock, err := os.ReadFile(filepath.Join(m.Dir, ".terraform.lock.hcl"))
				must(t, err)
				if got := strings.Count(string(lock), `"h1:`); got != len(mirroredPlatforms) {
					t.Errorf("want a checksum for each platform:\n%s", lock)
				}

				// The lock file holds on a machine that has no mirror, and has run make install.
				installed := t.TempDir()
				if output, err := installInto(t, installed); err != nil {
					t.Fatalf("make install: %v\n%s", err, output)
				}
				says(t, m.apply(), "ok = true")
				must(t, os.RemoveAll(filepath.Join(m.Dir, ".terraform")))
				m.Env = []string{"HOME=" + installed, "TF_CLI_CONFIG_FILE="}
				says(t, exampleCommand(m, "init", "-lockfile=readonly"), "successfully initialized")
			})
		}
	}
}

func TestTheVersionRisesWithTheProduct(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, os.CopyFS(filepath.Join(dir, "scripts"), os.DirFS(filepath.Join(lab.ModuleRoot(), "scripts"))))
	must(t, os.Mkdir(filepath.Join(dir, "internal"), 0o700))
	write := func(name, content string) { must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600)) }
	write("CHANGELOG.md", "# Changelog\n\n## 0.9.0\n")
	write("internal/a.go", "")
	write("internal/a_test.go", "")
	_, err := runIn(t, dir, "sh", "-c", "git init -q && git add . && git -c user.name=test -c user.email=test@example.com commit -qm first")
	must(t, err)

	for _, step := range []struct {
		file, content, says string
		fails               bool
	}{
		{"internal/a_test.go", "package a", "0.9.0", false},
		{"internal/a.go", "package a", "needs an entry above 0.9.0", true},
		{"CHANGELOG.md", "# Changelog\n\n## 0.8.0\n", "needs an entry above 0.9.0", true},
		{"CHANGELOG.md", "# Changelog\n\n## Unreleased\n\n## 0.10.0\n", "must begin with its version", true},
		{"CHANGELOG.md", "# Changelog\r\n\r\n## 0.10.0\r\n\r\n## 0.9.0\r\n", "0.10.0", false},
	} {
		write(step.file, step.content)
		output, err := runIn(t, dir, "scripts/version.sh", "HEAD")
		if (err != nil) != step.fails {
			t.Errorf("with %q in %s: %v\n%s", step.content, step.file, err, output)
		}
		says(t, output, step.says)
	}
}
