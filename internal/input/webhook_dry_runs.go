package input

import (
	"context"
	"errors"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/dryrun"
)

const (
	// quickDryRun is ample for webhooks that work. One whose port is dropped holds the request for
	// its timeoutSeconds, and is found sooner through services/proxy.
	quickDryRun = 2 * time.Second
	// wholeDryRun outlasts the 34 s that the API server gives a write, so that its error can name the webhook.
	wholeDryRun = 36 * time.Second
	// backendLag is how long a ready pod may take to listen, and kube-proxy to send it traffic.
	backendLag      = 5 * time.Second
	backendLagPause = 250 * time.Millisecond

	forWebhookTests = " (to test a webhook)"
)

// SampleRun is the dry run of a sample.
type SampleRun struct {
	Sample dryrun.Sample
	// Changed is when the endpoints of any webhook last changed.
	Changed time.Time
	// Confirming is set for a second run, after a quick one failed. It waits for slow webhooks, and for those that are starting.
	Confirming bool
}

// WebhookDryRuns make the API server call the webhooks that match a sample.
var WebhookDryRuns = declare(Lookup[SampleRun, dryrun.Outcome]{
	Info: Info{
		Key: "webhooks.dryRuns.*", Since: SecondRelease, ForWebhooks: true, Proves: webhooksInFull,
		Rules: sampleRules(),
		Purpose: "Dry runs, which make the API server call a webhook. RBAC has no verb for a dry run, so these allow real writes too. " +
			"Whoever may create a workload can act as any service account of its namespace. " +
			"A webhook whose kind is left out is tested through services/proxy.",
	},
	Polling: Polling{
		Intrusive: true, Timeout: wholeDryRun + 2*backendLag, ChangesWith: []*Kind{ValidatingWebhooks.Kind, MutatingWebhooks.Kind},
	},
	name: func(r SampleRun) string {
		if r.Confirming {
			return r.Sample.String() + ", again"
		}
		return r.Sample.String()
	},
	poll: func(r SampleRun, outcome dryrun.Outcome) bool {
		return r.Confirming && (outcome.Verdict == dryrun.CallFailed || outcome.Verdict == dryrun.Unanswered)
	},
	read: func(ctx context.Context, c Clients, r SampleRun) Fact[dryrun.Outcome] {
		if !r.Confirming {
			return runSample(ctx, c.Kubernetes, r.Sample, quickDryRun)
		}
		return whileStarting(ctx, r.Changed, func() (Fact[dryrun.Outcome], bool) {
			run := runSample(ctx, c.Kubernetes, r.Sample, wholeDryRun)
			return run, run.Value.Verdict == dryrun.CallFailed
		})
	},
})

func sampleRules() (rules []rbacv1.PolicyRule) {
	for _, kind := range dryrun.Kinds {
		rules = append(rules, allow(kind.Resource.Group, kind.Resource.Resource, "create"))
	}
	return rules
}

func runSample(ctx context.Context, api Kubernetes, sample dryrun.Sample, limit time.Duration) Fact[dryrun.Outcome] {
	resource := sample.Kind.Resource
	permission := model.Access{Verb: "create", Group: resource.Group, Resource: resource.Resource, Namespace: sample.Namespace}.Permission()
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	object, err := sample.JSON()
	if err == nil {
		err = api.DryRunCreate(ctx, collectionPath(resource.GroupVersion().String(), sample.Namespace, resource.Resource), object)
	}
	outcome, ok := dryrun.OutcomeOf(err)
	switch {
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		return Known(dryrun.Outcome{Verdict: dryrun.Unanswered})
	case !ok:
		return Fact[dryrun.Outcome]{Source: SourceOf(err, permission+forWebhookTests)}
	case outcome.Verdict == dryrun.Refused && apierrors.IsAlreadyExists(err):
		// The name is checked after all of admission.
		return Known(dryrun.Outcome{Verdict: dryrun.Accepted})
	case outcome.Verdict != dryrun.CallFailed:
		// No finding quotes why a sample was refused.
		outcome.Message = ""
	}
	return Known(outcome)
}

// whileStarting repeats a test that fails until backendLag after the endpoints changed.
// Their time is by the cluster's clock, which may be ahead of ours.
func whileStarting[T any](ctx context.Context, changed time.Time, test func() (result T, failed bool)) T {
	until := time.Now().Add(min(time.Until(changed.Add(backendLag)), backendLag))
	for {
		result, failed := test()
		if !failed || !time.Now().Before(until) || !sleep(ctx, backendLagPause) {
			return result
		}
	}
}

// sleep reports false if ctx ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
