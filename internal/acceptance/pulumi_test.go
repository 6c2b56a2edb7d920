//go:build pulumi

package acceptance

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

// pulumiProject is a copy of examples/pulumi, with its state on disk.
type pulumiProject struct {
	t            *testing.T
	program, dir string
	env          []string
}

// newPulumiProject puts the bridge where Pulumi would have downloaded it to, and
// adds the provider as the guide does.
func newPulumiProject(t *testing.T, env []string) pulumiProject {
	t.Helper()
	bin, home := filepath.Join(os.Getenv("PREFLIGHT_TOOLS"), "pulumi", "bin"), t.TempDir()
	pins, err := os.ReadFile(filepath.Join(lab.ModuleRoot(), "tools", "pulumi", "go.mod"))
	must(t, err)
	pin := regexp.MustCompile(`pulumi-terraform-bridge/v3 v(\S+)`).FindSubmatch(pins)
	if pin == nil {
		t.Fatal("tools/pulumi/go.mod pins no bridge")
	}
	const bridge = "pulumi-resource-terraform-provider"
	plugin := filepath.Join(home, "plugins", fmt.Sprintf("resource-terraform-provider-v%s", pin[1]))
	must(t, os.MkdirAll(plugin, 0o700))
	must(t, os.Symlink(filepath.Join(bin, bridge), filepath.Join(plugin, bridge)))
	// The package takes its name from the file's.
	provider := filepath.Join(home, "terraform-provider-preflight")
	must(t, os.Symlink(lab.Binary(), provider))

	p := pulumiProject{t: t, program: filepath.Join(bin, "pulumi"), dir: exampleCopy(t, "pulumi").Dir,
		env: slices.Concat(os.Environ(), env, []string{
			"PULUMI_HOME=" + home, "PULUMI_BACKEND_URL=file://" + t.TempDir(), "PULUMI_CONFIG_PASSPHRASE=test",
			"PULUMI_SKIP_UPDATE_CHECK=true",
			"PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true", "PULUMI_DISABLE_REGISTRY_RESOLVE=true",
		})}
	p.run("package", "add", fmt.Sprintf("terraform-provider@%s", pin[1]), provider)
	p.run("stack", "init", "dev")
	return p
}

func (p pulumiProject) run(args ...string) string {
	p.t.Helper()
	cmd := exec.CommandContext(p.t.Context(), p.program, append([]string{"--non-interactive"}, args...)...)
	cmd.Dir, cmd.Env = p.dir, p.env
	output, err := cmd.CombinedOutput()
	if err != nil {
		p.t.Fatalf("pulumi %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	p.t.Logf("pulumi %s\n%s", strings.Join(args, " "), output)
	return string(output)
}

func TestPulumi(t *testing.T) {
	l := scenario.Start(t, "fargate-only-ec2")
	p := newPulumiProject(t, l.User.AWSEnv())
	settings := []string{
		"config", "set-all", "--path", "--plaintext", "clusterName=" + l.ClusterName, "--plaintext", "podExecutionRoleArn=" + l.RoleARN,
	}
	for i, subnet := range l.VPC.PrivateSubnets {
		settings = append(settings, "--plaintext", fmt.Sprintf("subnetIds[%d]=%s", i, subnet))
	}
	p.run(settings...)

	says(t, p.run("preview"), "5 to create")
	if profiles, writes := l.EKS.Profiles(), l.Writes(); len(profiles)+len(writes) > 0 {
		t.Fatalf("the preview made profiles %v and wrote %v", profiles, writes)
	}

	says(t, p.run("up", "--yes", "--skip-preview"), "5 created", "rolled out", `status : "healthy"`, `prerequisites: "healthy"`)
	must(t, l.AwaitDNS(t.Context()))
	p.run("preview", "--expect-no-changes")
	p.run("preview", "--expect-no-changes", "--refresh")

	// Drift is in an output, where the bridge could overlook it.
	must(t, l.InstallDNS(t.Context(), func(d *lab.DNS) { d.Annotate(eks.ComputeType, "ec2") }))
	says(t, p.run("up", "--yes", "--skip-preview", "--refresh"), "2 updated")
	must(t, l.AwaitRollout(t.Context(), "kube-system", "coredns"))

	first := l.EKS.Profiles()[0].Name
	p.run("config", "rm", "--path", "subnetIds[1]")
	says(t, p.run("up", "--yes", "--skip-preview"), "2 updated")
	if profiles := l.EKS.Profiles(); len(profiles) != 1 || profiles[0].Name == first {
		t.Fatalf("after updating %s the profiles are %v", first, profiles)
	}
	must(t, l.AwaitDNS(t.Context()))
	p.run("preview", "--expect-no-changes", "--refresh")

	says(t, p.run("destroy", "--yes", "--skip-preview"), "5 deleted")
	if profiles := l.EKS.Profiles(); len(profiles) > 0 {
		t.Errorf("destroy left %v", profiles)
	}
}
