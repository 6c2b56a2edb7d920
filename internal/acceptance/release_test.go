package acceptance

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/scenario"
)

func helmProvider(l *lab.Lab) string {
	return l.User.Provider() + fmt.Sprintf("provider \"helm\" {\n  kubernetes = { config_path = %q }\n}\n", l.User.Kubeconfig)
}

// helmRelease installs the example's chart with the real hashicorp/helm, and with further objects.
func helmRelease(namespace, name, arguments string, objects ...string) string {
	extra, _ := json.Marshal(map[string][]string{"extraObjects": append([]string{}, objects...)})
	return fmt.Sprintf(`
resource "helm_release" %[2]q {
  namespace        = %[1]q
  name             = %[2]q
  create_namespace = true
  chart            = %[3]q
  values           = [%[4]q]
  %[5]s
}
`, namespace, name, filepath.Join(lab.ModuleRoot(), "examples/complete/helm/chart"), extra, arguments)
}

func releaseGate(name, arguments string) string {
	return fmt.Sprintf(`
resource "preflight_gate" %[1]q {
  stable_for = "0s"
  triggers   = { revision = helm_release.%[1]s.metadata.revision }
  %[2]s
  release {
    name      = helm_release.%[1]s.name
    namespace = helm_release.%[1]s.namespace
  }
}
`, name, arguments)
}

func customKind(kind, plural, status string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.example.com},
  spec: {group: example.com, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s}, versions: [{name: v1, served: true, storage: true,
    %[3]s schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, kind, plural, status)
}

func TestAGateNamesWhatHelmTimesOutOn(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-kubeadm")
	l.Nodes.Simulate("kube-system", "broken", node.Behavior{State: node.ImagePull, Message: "manifest unknown"})

	m := newModule(t, helmProvider(l)+helmRelease("kube-system", "broken-waited", "timeout = 3"))
	neverSays(t, m.fails("apply", "context deadline exceeded"), "manifest unknown")

	m = newModule(t, helmProvider(l)+
		helmRelease("kube-system", "broken", "wait = false")+releaseGate("broken", `fail_after = "2s"`)+
		helmRelease("kube-system", "sound", "wait = false")+releaseGate("sound", ""))
	output := m.fails("apply", "[image_pull_failed]", "manifest unknown", "condition_not_met (kube-system/broken)", "(fail_after)",
		"preflight_gate.sound: Creation complete")
	neverSays(t, output, "broken-waited")
	if errors := strings.Count(output, "Error:"); errors != 1 {
		t.Errorf("want one error, got %d:\n%s", errors, output)
	}

	// An upgrade is waited for, though the old pod still serves.
	l.Nodes.Simulate("kube-system", "sound", node.Behavior{State: node.Normal})
	old, err := l.Pods(t.Context(), "kube-system", "sound")
	must(t, err)
	l.Nodes.Simulate("kube-system", "sound", node.Behavior{State: node.CrashLoop, Log: "panic: no such setting"})
	l.Nodes.Simulate("kube-system", old[0].Name, node.Behavior{State: node.Normal})
	upgrade := "wait = false\nset = [{ name = \"image\", value = \"web:2\" }]"
	m.configure(helmProvider(l) + helmRelease("kube-system", "sound", upgrade) + releaseGate("sound", `fail_after = "2s"`))
	m.fails("apply", "[container_crashing]", "panic: no such setting")
}

func TestAReleaseHasObjectsOfAnyKind(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	l := scenario.Start(t, "healthy-kubeadm")
	must(t, l.AddNamespace(ctx, "data", nil))
	const withStatus = "subresources: {status: {}},"
	must(t, l.Apply(ctx, customKind("Store", "stores", withStatus)+"\n---\n"+customKind("Note", "notes", "")+"\n---\n"+
		customKind("Tally", "tallies", withStatus)))
	const (
		store = "{apiVersion: example.com/v1, kind: Store, metadata: {namespace: data, name: main}"
		tally = "{apiVersion: example.com/v1, kind: Tally, metadata: {namespace: shop, name: visits}"
	)
	must(t, l.AwaitDryRun(ctx, "{apiVersion: example.com/v1, kind: Tally, metadata: {namespace: data, name: served}}"))
	m := newModule(t, helmProvider(l)+helmRelease("shop", "web", "wait = false", store+"}", tally+"}",
		"{apiVersion: example.com/v1, kind: Note, metadata: {name: hello}}",
		"{apiVersion: v1, kind: Secret, metadata: {name: password}, stringData: {password: hunter2}}",
		`{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web},
  spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}`,
		`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web},
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`,
	))
	m.apply()
	must(t, l.AwaitRollout(ctx, "shop", "web"))
	must(t, l.Apply(ctx, tally+", status: {visitors: 3}}"))
	installed := len(l.Requests())
	cli := byKubeconfig(t, l.User)

	d := cli.verdict("wait", "--release", "shop/web", "--fail-after=1s")
	says(t, d.Report, "Store data/main of release shop/web is not ready", "no controller has taken it up", "condition_not_met:data/main")
	neverSays(t, d.Report, "Note", "Autoscaler")
	if !cli.diagnose("--release", "shop/web", "--ignore", "condition_not_met:data/main").Healthy {
		t.Error("the advice to ignore it does not work")
	}

	condition := store + `, status: {conditions: [{type: Ready, status: "%s", reason: Disk, message: the disk is being made}]}}`
	must(t, l.Apply(ctx, fmt.Sprintf(condition, "False")))
	live := cli.diagnose("--release", "shop/web")
	says(t, live.Report, "the disk is being made")
	saved, _ := cli.run("snapshot", "--release", "shop/web")
	neverSays(t, string(saved), "hunter2")
	path := filepath.Join(t.TempDir(), "snapshot.json")
	must(t, os.WriteFile(path, saved, 0o600))
	if replayed := fromPath(t, path).diagnose("--release", "shop/web"); replayed.Report != live.Report {
		t.Errorf("from the snapshot:\n%s\nlive:\n%s", replayed.Report, live.Report)
	}

	applied := make(chan error)
	time.AfterFunc(2*time.Second, func() { applied <- l.Apply(ctx, fmt.Sprintf(condition, "True")) })
	d = cli.verdict("wait", "--release", "shop/web", "--stable-for=0s", "--timeout=1m")
	must(t, <-applied)
	says(t, d.Report, "Status: healthy", "Helm release shop/web", "Not proved: that Ingress shop/web", "Not proved: that Tally shop/visits")

	planner := byKubeconfig(t, documentedFor(t, "plan").identity(t, l, "planner")).diagnose("--release", "shop/web")
	says(t, planner.Report, "Status: healthy", "may not list", "list notes.example.com")
	neverSays(t, planner.Report, "Warning")

	blind, err := l.NewIdentity(ctx, "blind", rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"*"}, Verbs: []string{"list"}})
	must(t, err)
	says(t, byKubeconfig(t, blind).diagnose("--release", "shop/web", "--checks", "nodes").Report, "Status: unknown", "[permission_missing]")

	if i := slices.IndexFunc(l.Requests()[installed:], func(r lab.Request) bool { return r.Resource == "secrets" }); i >= 0 {
		t.Errorf("a Secret was read: %s", l.Requests()[installed+i])
	}
}

func TestAReleaseThatHasNoObjectIsNotReady(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-kubeadm")
	must(t, l.Apply(t.Context(), `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: settings,
  annotations: {meta.helm.sh/release-name: settings, meta.helm.sh/release-namespace: default}}}`))
	cli := byKubeconfig(t, l.User)
	says(t, cli.diagnose("--release", "default/settings").Report, "Status: healthy")
	says(t, cli.verdict("wait", "--release", "default/setings", "--fail-after=1s").Report, "the cluster has the release default/settings")
	says(t, cli.diagnose("--release", "shop/web").Report, "Helm release shop/web has no object yet", "install the release")

	// The gate stands beside the release, and so is there first.
	m := newModule(t, helmProvider(l)+`
resource "preflight_gate" "beside" {
  stable_for = "0s"
  timeout    = "2m"
  release {
    name      = "web"
    namespace = "shop"
  }
}
resource "terraform_data" "delay" {
  provisioner "local-exec" { command = "sleep 3" }
}`+helmRelease("shop", "web", "wait = false\ndepends_on = [terraform_data.delay]"))
	if output := m.apply(); !phrase("helm_release.web: Creating", "preflight_gate.beside: Creation complete").MatchString(output) {
		t.Errorf("the gate opened before the release:\n%s", output)
	}
}

func TestRetryStalledServesAReleaseAlone(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	l := scenario.Start(t, "healthy-fargate")
	newModule(t, helmProvider(l)+helmRelease("shop", "web", "wait = false")+
		helmRelease("shop", "other", "wait = false\ndepends_on = [helm_release.web]")).apply()
	must(t, l.AwaitPods(ctx, "shop", "", "Unschedulable"))
	cli := byName(t, l, l.User)
	says(t, cli.diagnose("--release", "shop/web").Report, "[fargate_no_profile]")

	must(t, l.AddProfile(ctx, "shop", eks.Selector{Namespace: "shop"}))
	says(t, cli.verdict("wait", "--release", "shop/web", "--retry-stalled", "--stable-for=0s", "--timeout=2m").Report, "Status: healthy")
	others, err := l.Pods(ctx, "shop", "other")
	must(t, err)
	if len(others) != 1 || lab.PodStatus(others[0]) != "Unschedulable" {
		t.Errorf("the other release's pod was touched: %v", others)
	}
}

func TestExampleOfAGateBesideAnAddon(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true})
	m := exampleCopy(t, "complete/beside-addon")
	example, err := os.ReadFile(filepath.Join(m.Dir, "main.tf"))
	must(t, err)
	m.configure(strings.ReplaceAll(string(example), `"10m"`, `"20s"`))
	exampleConnect(m, l)
	m.fails("apply", "timeout while waiting for state to become 'ACTIVE'", "[fargate_no_profile]")
}
