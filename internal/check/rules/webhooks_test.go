package rules_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model/dryrun"
	"terraform-provider-preflight/internal/model/refusal"
	"terraform-provider-preflight/internal/snapshot"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

type change = func(*st.Cluster)

func together(changes ...change) change {
	return func(c *st.Cluster) {
		for _, change := range changes {
			change(c)
		}
	}
}

func saved(lookup input.AnyLookup, name string, result input.Result) change {
	return func(c *st.Cluster) {
		if c.EKS == nil && strings.HasPrefix(lookup.Input().Key, "eks.") {
			panic("only an EKS cluster has " + lookup.Input().Key)
		}
		also(c, func(s *snapshot.Snapshot) {
			// In a mixture, a later change may have taken the cluster's EKS name away.
			if c.EKS != nil || !strings.HasPrefix(lookup.Input().Key, "eks.") {
				s.Save(lookup, name, result)
			}
		})
	}
}

type hookEdit = func(*admissionv1.ValidatingWebhook)

// registered adds a fail-closed webhook NAME.example.com, for the Service hooks/NAME. It has no backend.
func registered(name, resource string, edits ...hookEdit) change {
	return func(c *st.Cluster) {
		target := schema.ParseGroupResource(resource)
		hook := admissionv1.ValidatingWebhook{
			Name: name + ".example.com", SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: "hooks", Name: name}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create},
				Rule:       admissionv1.Rule{APIGroups: words(target.Group), APIVersions: words("*"), Resources: words(target.Resource)},
			}},
		}
		for _, edit := range edits {
			edit(&hook)
		}
		c.Validators.Items = append(c.Validators.Items,
			&admissionv1.ValidatingWebhookConfiguration{
				ObjectMeta: st.Meta("", name+"-hook"), Webhooks: []admissionv1.ValidatingWebhook{hook},
			})
	}
}

// served is registered with a ready pod on port 9443.
func served(name, resource string, edits ...hookEdit) change {
	return together(registered(name, resource, edits...), func(c *st.Cluster) {
		c.Add("Deployment", "hooks", name, 1).Expose(name, 443, intstr.FromInt32(9443))
	})
}

func behind(service string) hookEdit {
	return func(h *admissionv1.ValidatingWebhook) { h.ClientConfig.Service.Name = service }
}

func selecting(operator metav1.LabelSelectorOperator, namespace string) hookEdit {
	return func(h *admissionv1.ValidatingWebhook) {
		h.NamespaceSelector = &metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{
				Key: corev1.LabelMetadataName, Operator: operator, Values: words(namespace),
			}},
		}
	}
}

func optIn(h *admissionv1.ValidatingWebhook) {
	h.ObjectSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"inject": "true"}}
}

func conditional(h *admissionv1.ValidatingWebhook) {
	h.MatchConditions = []admissionv1.MatchCondition{{Name: "some", Expression: "true"}}
}

func byURL(h *admissionv1.ValidatingWebhook) {
	h.ClientConfig = admissionv1.WebhookClientConfig{URL: new("https://hook.example")}
}

const (
	ingresses = "ingresses.networking.k8s.io"
	anIngress = "Ingress in default"
	widgets   = "widgets.example.com"
)

var (
	accepted   = dryrun.Outcome{Verdict: dryrun.Accepted}
	unanswered = dryrun.Outcome{Verdict: dryrun.Unanswered}
	dropped    = input.Reach{Failure: refusal.NoAnswer, Message: "no answer within 4s"}
)

func deniedBy(name string) dryrun.Outcome {
	return dryrun.Outcome{Verdict: dryrun.Denied, Webhook: name + ".example.com"}
}

func failedAt(name string, failure refusal.CallFailure) dryrun.Outcome {
	return dryrun.Outcome{
		Verdict: dryrun.CallFailed, Webhook: name + ".example.com", Failure: failure, Message: `Post "https://` + name + `.hooks.svc:443/"`,
	}
}

// sampled gives the outcome of a sample's quick dry run, and of the confirming one.
func sampled(sample string, quick, confirming dryrun.Outcome) change {
	return together(saved(input.WebhookDryRuns, sample, input.Known(quick)),
		saved(input.WebhookDryRuns, sample+", again", input.Known(confirming)))
}

func always(sample string, outcome dryrun.Outcome) change { return sampled(sample, outcome, outcome) }

// backend gives the results of the tests that need no dry run.
func backend(name string, reach input.Reach, certificateProblem string) change {
	at := "hooks/" + name + ":443"
	return together(saved(input.WebhookReach, at, input.Known(reach)),
		saved(input.WebhookCertificates, fmt.Sprintf("%s %.6x", at, sha256.Sum256(nil)),
			input.Known(input.Certificate{Problem: certificateProblem})))
}

func sound(name string) change { return backend(name, input.Reach{}, "") }

const anyWebhookCode = "webhook_unavailable webhook_certificate_invalid"

var webhookScenarios = []scenario{
	{
		name: "no backend, for Ingresses", change: registered("a", ingresses), roots: "webhook_unavailable",
		says: words("Service hooks/a does not exist"),
	},
	{
		name: "no backend, but for kube-system", change: registered("a", "pods", selecting(metav1.LabelSelectorOpNotIn, st.System)),
		roots: "webhook_unavailable",
	},
	{
		name: "no backend, for another namespace", change: registered("a", "pods", selecting(metav1.LabelSelectorOpIn, "shop")),
		also: "webhook_unavailable",
	},
	{name: "no backend, for a custom resource", change: registered("a", widgets), also: "webhook_unavailable"},
	{
		name: "no backend, for a CRD of Kubernetes's own", change: registered("a", "gateways.gateway.networking.k8s.io"),
		also: "webhook_unavailable",
	},
	{name: "no backend, for pods that opt in", change: registered("a", "pods", optIn), also: "webhook_unavailable"},
	{
		name: "no backend, and matchConditions", change: together(registered("a", ingresses, conditional), always(anIngress, accepted)),
		also: "webhook_unavailable",
	},
	{
		name: "no backend, and matchConditions that match", roots: "webhook_unavailable",
		change: together(registered("a", ingresses, conditional), always(anIngress, failedAt("a", refusal.NoBackend))),
	},
	{
		name: "no backend, in scope", change: registered("a", widgets), with: check.Selection{Namespaces: words(st.System, "hook?")},
		roots: "webhook_unavailable",
	},
	{
		name: "no backend for three webhooks of one Service", roots: "webhook_unavailable",
		says:   words("< webhook_unavailable Webhook b.example.com"),
		change: together(registered("a", widgets, behind("b")), registered("b", ingresses), registered("c", "pods", behind("b"))),
	},
	{
		name: "a webhook's Service lacks the port", roots: "webhook_unavailable", says: words("has no TCP port 8443"),
		change: served("a", "secrets", func(h *admissionv1.ValidatingWebhook) { h.ClientConfig.Service.Port = new(int32(8443)) }),
	},

	{name: "a webhook allows", change: together(served("a", ingresses), always(anIngress, accepted)), spares: anyWebhookCode},
	{
		name: "a webhook denies, whatever else says of it", spares: anyWebhookCode,
		change: together(served("a", ingresses), always(anIngress, deniedBy("a")), backend("a", dropped, "x509: expired")),
	},
	{
		name: "a webhook fails once", spares: anyWebhookCode,
		change: together(served("a", ingresses), sampled(anIngress, failedAt("a", refusal.NoConnection), accepted)),
	},
	{
		name: "a webhook is slow", change: together(served("a", ingresses), sampled(anIngress, unanswered, accepted), sound("a")),
		spares: anyWebhookCode,
	},
	{name: "a webhook in a dump", change: served("a", ingresses), spares: anyWebhookCode + " permission_missing read_failed"},
	{
		name: "a webhook may not be tested", says: words("may not create ingresses"), spares: anyWebhookCode + " permission_missing",
		change: together(served("a", ingresses), saved(input.WebhookDryRuns, anIngress, st.Forbidden("create ingresses"))),
	},
	{
		name: "a webhook that fails open is out of reach", spares: anyWebhookCode,
		change: together(served("a", widgets, func(h *admissionv1.ValidatingWebhook) {
			h.FailurePolicy = new(admissionv1.Ignore)
		}), backend("a", dropped, "")),
	},
	{
		name: "another webhook's answer shows the path and the certificate", spares: anyWebhookCode,
		change: together(served("a", ingresses), registered("b", "secrets", behind("a")), always(anIngress, accepted),
			backend("a", dropped, "x509")),
	},

	{
		name: "a webhook's port is dropped", roots: "webhook_unavailable",
		says: words("port 9443", "allow TCP 9443", "on EKS, typically the node security group"),
		change: together(served("a", ingresses), served("b", ingresses), always(anIngress, unanswered), backend("a", dropped, ""),
			sound("b")),
		omits: words("Webhook b.example.com"),
	},
	{
		name: "a webhook's port is dropped, and services/proxy is forbidden", roots: "webhook_unavailable", says: words("allow TCP 9443"),
		change: together(served("a", ingresses), sampled(anIngress, unanswered, failedAt("a", refusal.NoAnswer)),
			saved(input.WebhookReach, "hooks/a:443", st.Forbidden("get services/proxy"))),
	},
	{
		name: "a webhook takes the call and hangs", roots: "webhook_unavailable", says: words("does not answer within 10s"),
		omits:  words("allow TCP"),
		change: together(served("a", ingresses), sampled(anIngress, unanswered, failedAt("a", refusal.NoAnswer)), sound("a")),
	},
	{
		name: "a webhook's denial hides one that is out of reach", roots: "webhook_unavailable", omits: words("Webhook a.example.com"),
		change: together(served("a", ingresses), served("b", ingresses), always(anIngress, deniedBy("a")), backend("b", dropped, "")),
	},
	{
		name: "one dead webhook hides another", roots: "webhook_unavailable webhook_certificate_invalid",
		change: together(served("a", ingresses), served("b", ingresses), always(anIngress, failedAt("a", refusal.NoConnection)),
			backend("b", input.Reach{}, "x509")),
	},
	{
		name: "matchConditions may have skipped a webhook that is out of reach", also: "webhook_unavailable",
		change: together(served("a", ingresses, conditional), always(anIngress, accepted), backend("a", dropped, "")),
	},
	{
		name: "a webhook for deletions is out of reach", roots: "webhook_unavailable",
		change: together(always(anIngress, accepted), backend("a", dropped, ""),
			served("a", ingresses, func(h *admissionv1.ValidatingWebhook) { h.Rules[0].Operations[0] = admissionv1.Delete })),
	},
	{
		name: "of two webhooks with one name, one is dead", roots: "webhook_unavailable", says: words("service/b"),
		omits: words("service/a"),
		change: together(served("a", ingresses), served("b", ingresses, func(h *admissionv1.ValidatingWebhook) {
			h.Name = "a.example.com"
		}), sound("a"),
			always(anIngress, dryrun.Outcome{
				Verdict: dryrun.CallFailed, Webhook: "a.example.com", Failure: refusal.NoConnection,
				Message: `Post "https://b.hooks.svc:443/"`,
			})),
	},
	{
		name: "a webhook refuses the API server's certificate", roots: "webhook_unavailable", says: words("wants a client certificate"),
		change: together(served("a", ingresses), always(anIngress, failedAt("a", refusal.ClientRejected))),
		spares: "webhook_certificate_invalid",
	},
	{
		name: "a webhook for pods that opt in fails on the sample", also: "webhook_unavailable", says: words("Not confirmed"),
		change: together(served("a", "pods", optIn), always("Pod in default labelled inject=true", failedAt("a", refusal.BadAnswer))),
		with:   check.Selection{Namespaces: words(st.System, "hook?")},
	},
	{
		name: "a webhook's URL is dead", roots: "webhook_unavailable", omits: words("hook.example/"),
		change: together(registered("a", ingresses, byURL), always(anIngress, failedAt("a", refusal.NoAnswer))),
	},

	{
		name: "a webhook has no caBundle", roots: "webhook_certificate_invalid", says: words("holds no certificate", "cainjector"),
		change: together(served("a", ingresses), always(anIngress, failedAt("a", refusal.BadCertificate))), spares: "webhook_unavailable",
	},
	{
		name: "the certificate of a custom resource's webhook has expired", also: "webhook_certificate_invalid",
		change: together(served("a", widgets), backend("a", input.Reach{}, "x509: certificate has expired")),
		says:   words("Pod hooks/a-1", "has expired"),
	},
	{
		name: "a webhook's certificate explains a controller's refusal", roots: "webhook_certificate_invalid",
		also: "webhook_unavailable workload_not_ready",
		change: refused(`failed calling webhook "a.example.com": x509: certificate signed by unknown authority`,
			served("a", "pods"), always("Pod in default", failedAt("a", refusal.BadCertificate))),
	},
	{
		name: "a webhook's certificate has been fixed since the refusal", roots: "controller_backoff?",
		says: words("answers a dry run now"),
		change: refused(`failed calling webhook "a.example.com": x509: certificate signed by unknown authority`,
			served("a", "pods"), always("Pod in default", accepted)),
	},
}

func TestAReportSaysWhatWasProvedOfWebhooks(t *testing.T) {
	changes := []change{
		always(anIngress, accepted), served("both", widgets), sound("both"), registered("url", widgets, byURL),
		served("path", widgets), saved(input.WebhookReach, "hooks/path:443", input.Known(input.Reach{})),
	}
	for i := range 17 {
		changes = append(changes, served(fmt.Sprintf("h%02d", i), ingresses))
	}
	want := words(
		"The API server called 17 of 20 fail-closed webhooks in dry runs, and got answers: "+
			"h00.example.com, h01.example.com, h02.example.com, h03.example.com and 13 more.",
		"The API server reached the port of 1 of 20 fail-closed webhooks, with a certificate that the caBundle verifies: both.example.com.",
		"The API server reached the port of 1 of 20 fail-closed webhooks, with the certificate untested: path.example.com.")
	got := evaluate(scenario{change: together(changes...)}.cluster().Build(), check.Selection{Checks: []check.Name{check.Admission}}).Proved
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestWebhooksAreTestedWithNoMoreRequestsThanItTakes(t *testing.T) {
	for name, test := range map[string]struct {
		change change
		want   []string
	}{
		"two share a sample": {together(served("a", ingresses), served("b", ingresses), always(anIngress, accepted)), words(anIngress)},
		"a dropped port is not waited out": {
			together(served("a", ingresses), served("b", ingresses), always(anIngress, unanswered), backend("a", dropped, ""), sound("b")),
			words(anIngress),
		},
		"a slow one is": {
			together(served("a", ingresses), always(anIngress, unanswered), sound("a")), words(anIngress, anIngress+", again"),
		},
	} {
		atFixtureTime(t, func(t *testing.T) {
			r := newReplay(scenario{change: test.change}.cluster().Build())
			r.evaluate(t, check.Selection{})
			var got []string
			for _, request := range r.requests {
				if request.Input() == input.WebhookDryRuns.Input() {
					got = append(got, request.(input.LookupRequest).Name())
				}
			}
			if diff := cmp.Diff(test.want, got); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		})
	}
}

// ofTheFirstRelease returns the snapshot as that release would have written it.
func ofTheFirstRelease(t *testing.T, c *st.Cluster) *snapshot.Snapshot {
	t.Helper()
	var file bytes.Buffer
	if err := c.Build().Encode(&file); err != nil {
		t.Fatal(err)
	}
	old, err := snapshot.Decode("preflight/v1",
		[]byte(strings.Replace(file.String(), fmt.Sprintf(`"release":%d`, input.CurrentRelease), `"release":0`, 1)))
	if err != nil {
		t.Fatal(err)
	}
	return old
}

func TestAnOldSnapshotsWebhooksAreCheckedOnWhatItHolds(t *testing.T) {
	for _, s := range []scenario{
		{change: registered("a", "pods"), roots: "webhook_unavailable"},
		{change: registered("a", ingresses), roots: "webhook_unavailable"},
		{change: served("a", "pods"), spares: anyWebhookCode},
	} {
		s.verify(t, evaluate(ofTheFirstRelease(t, s.cluster()), s.with))
	}
}
