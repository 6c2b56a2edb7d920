package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/scenario"
)

// withRoles is an identity that has the ClusterRoles in these files of the repository.
func withRoles(t *testing.T, l *lab.Lab, name string, files ...string) lab.Identity {
	t.Helper()
	var rules []rbacv1.PolicyRule
	for _, file := range files {
		data, err := os.ReadFile(filepath.Join(lab.ModuleRoot(), file))
		must(t, err)
		var role rbacv1.ClusterRole
		must(t, yaml.UnmarshalStrict(data, &role))
		rules = append(rules, role.Rules...)
	}
	who, err := l.NewIdentity(t.Context(), name, rules...)
	must(t, err)
	return who
}

const (
	releasedPlanRole = "internal/acceptance/testdata/permissions-0.1.0/plan-role.yaml"
	currentPlanRole  = "examples/permissions/plan-role.yaml"
	webhookRole      = "examples/permissions/webhook-role.yaml"
)

func TestHealthyWebhooks(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-webhooks")

	t.Run("are all proved with the optional role", func(t *testing.T) {
		c := byKubeconfig(t, withRoles(t, l, "tester", currentPlanRole, webhookRole))
		d := c.diagnose()
		must(t, hasRootCauses(d, nil))
		says(t, d.Report, "called 10 of 14 fail-closed webhooks in dry runs",
			"reached the port of 4 of 14 fail-closed webhooks, with a certificate that")
		neverSays(t, d.Report, "Warning")
		nothingWasForbidden(t, l)
		snapshot, _ := c.run("snapshot")
		neverSays(t, string(snapshot)+d.Report, scenario.WebhookURLSecret)
	})

	t.Run("open the gate for the last release's role", func(t *testing.T) {
		m := newModule(t,
			withRoles(t, l, "released", releasedPlanRole).Provider()+`resource "preflight_gate" "ready" { stable_for = "1s" }`)
		m.apply()
		says(t, m.State(), "Not proved: webhooks in full", "create pods in default (to test a webhook)", "get services/proxy in policy")
	})

	t.Run("are left alone during a wait", func(t *testing.T) {
		const window = 7 * time.Second
		gateSwitch(t, l, false)
		w := startWait(byKubeconfig(t, l.User), gateSwitchFlag)
		w.says("[condition_not_met]")
		gateSettles(l, w)
		from, before := time.Now(), len(l.Requests())
		w.until(func() error {
			if time.Since(from) < window {
				return fmt.Errorf("%s have not passed", window)
			}
			return nil
		})
		if requests := l.Requests()[before:]; len(requests) > 0 {
			t.Errorf("it asked: %v", requests)
		}
		gateSwitch(t, l, true)
		w.opens()
	})

	onlyProbesWrote(t, l)
}

func testADroppedWebhookPortIsNamedBeforeItsTimeout(t *testing.T) {
	l := scenario.Start(t, "webhook-port-dropped")
	within(t, 15*time.Second, func() {
		d := byName(t, l, l.User).diagnose()
		says(t, d.Report, "no answer from port 8444 of the webhook validate.nginx.ingress.kubernetes.io",
			"does not allow TCP 8444 from the control plane to node group workers", `resource "aws_vpc_security_group_ingress_rule"`)
		// The other webhook is not blamed, and not vouched for.
		findings, notProved, _ := strings.Cut(d.Report, "Not proved:")
		neverSays(t, findings, "ingress.policy.example.com")
		says(t, notProved, "ingress.policy.example.com")
	})
}

func TestTheGateOpensOnceAWebhookIsFixed(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	l := lab.Start(t, lab.Options{Groups: []lab.Group{{Name: "a", Nodes: 1}}})
	must(t, l.AwaitDNS(ctx))
	server, err := l.ServeWebhook(ctx, lab.WebhookServer{Namespace: "ingress", Name: "admission"})
	must(t, err)
	must(t, l.AwaitServices(ctx))
	hook := server.Webhook("ingress.example.com", lab.WebhookAllows, "ingresses.networking.k8s.io")
	admin := byKubeconfig(t, l.User)

	t.Run("by a new caBundle", func(t *testing.T) {
		stale := hook
		stale.ClientConfig.CABundle, err = lab.UnrelatedCA()
		must(t, err)
		must(t, l.AddWebhooks(ctx, stale))
		must(t, l.AwaitDryRun(ctx, scenario.Ingress, "unknown authority"))
		// The last release's role has the port-forward, which is enough to see this.
		waits := []*runningWait{startWait(admin), startWait(byKubeconfig(t, withRoles(t, l, "released", releasedPlanRole)))}
		for _, w := range waits {
			w.says("[webhook_certificate_invalid]")
		}
		must(t, l.AddWebhooks(ctx, hook))
		for _, w := range waits {
			w.opens()
		}
	})

	t.Run("by a firewall rule, which no watch tells of", func(t *testing.T) {
		filter, err := l.Drop(ctx, lab.Rule{From: lab.Peer{ControlPlane: true}, Protocol: corev1.ProtocolTCP, Port: 9443})
		must(t, err)
		w := startWait(admin)
		w.says("no answer from port 9443", "[webhook_unavailable]")
		must(t, filter.Undo(ctx))
		w.opens()
		says(t, w.report.String(), "called 1 fail-closed webhook in dry runs")
	})

	t.Run("and a slow one is not taken for dead", func(t *testing.T) {
		must(t, l.AddWebhooks(ctx, server.Webhook(hook.Name, lab.WebhookIsSlow, "ingresses.networking.k8s.io")))
		says(t, admin.diagnose().Report, "Status: healthy", "called 1 fail-closed webhook in dry runs")
	})

	t.Run("but one that takes the call and hangs is", func(t *testing.T) {
		hangs := server.Webhook(hook.Name, lab.WebhookHangs, "ingresses.networking.k8s.io")
		hangs.TimeoutSeconds = new(int32(1))
		must(t, l.AddWebhooks(ctx, hangs))
		must(t, l.AwaitDryRun(ctx, scenario.Ingress, "deadline exceeded"))
		d := admin.diagnose()
		must(t, hasRootCauses(d, []string{"webhook_unavailable"}))
		says(t, d.Report, "does not answer within 1s")
		neverSays(t, d.Report, "security group")
	})

	t.Run("and a dead URL is not shown", func(t *testing.T) {
		address := l.Plane.Block.Host(1)
		dead := hook
		dead.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://" + address + ":1/" + scenario.WebhookURLSecret)}
		dead.Rules = append(slices.Clone(hook.Rules), server.Webhook("", "", "pods").Rules...)
		must(t, l.AddWebhooks(ctx, dead))
		must(t, l.AwaitRefusal(ctx, metav1.NamespaceSystem, "connection refused"))
		must(t, l.Create(ctx, lab.Deployment(metav1.NamespaceSystem, "web", nil)))
		must(t, l.AwaitEvent(ctx, metav1.NamespaceSystem, "web", scenario.WebhookURLSecret))
		d := admin.diagnose()
		must(t, hasRootCauses(d, []string{"webhook_unavailable"}))
		snapshot, _ := admin.run("snapshot")
		if text := d.Report + string(snapshot); strings.Contains(text, scenario.WebhookURLSecret) || strings.Contains(text, address+":1:") {
			t.Errorf("the URL is in the snapshot, or in:\n%s", d.Report)
		}
	})
}
