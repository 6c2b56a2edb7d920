// Package rules gathers the topics' rules and the dependency graph into one rule set. Each topic is a package below this one,
// and none of those imports another: what they share is in the packages facts, deps, catalog and wording.
package rules

import (
	"context"
	"slices"
	"sync"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/deps"
	"terraform-provider-preflight/internal/check/rules/addons"
	"terraform-provider-preflight/internal/check/rules/admission"
	"terraform-provider-preflight/internal/check/rules/api"
	"terraform-provider-preflight/internal/check/rules/credentials"
	"terraform-provider-preflight/internal/check/rules/dns"
	"terraform-provider-preflight/internal/check/rules/fargate"
	"terraform-provider-preflight/internal/check/rules/network"
	"terraform-provider-preflight/internal/check/rules/nodes"
	"terraform-provider-preflight/internal/check/rules/objects"
	"terraform-provider-preflight/internal/check/rules/openshift"
	"terraform-provider-preflight/internal/check/rules/planning"
	"terraform-provider-preflight/internal/check/rules/remediations"
	"terraform-provider-preflight/internal/check/rules/scheduling"
	"terraform-provider-preflight/internal/check/rules/storage"
	"terraform-provider-preflight/internal/check/rules/waits"
	"terraform-provider-preflight/internal/check/rules/workloads"
)

// All returns every rule.
var All = sync.OnceValue(func() *check.RuleSet {
	return check.NewRuleSet(deps.Edges(), slices.Concat(
		addons.Rules,
		admission.Rules,
		api.Rules,
		credentials.Rules,
		dns.Rules,
		fargate.Rules,
		network.Rules,
		nodes.Rules,
		objects.Rules,
		openshift.Rules,
		remediations.Rules,
		scheduling.Rules,
		storage.Rules,
		waits.Rules,
		workloads.Rules,
	)...)
})

// Run checks a cluster once. The error is ctx's.
func Run(ctx context.Context, source check.Source, selection check.Selection) (check.Result, error) {
	return check.NewEvaluator(source, All(), selection).Run(ctx)
}

// Proposal is a Fargate profile that does not have to exist yet.
type Proposal = fargate.Proposal

// Prerequisites checks whether the proposed profile could run pods. The error is ctx's.
func Prerequisites(ctx context.Context, source check.Source, proposal Proposal) (check.Result, error) {
	return Only(ctx, source, proposal.Rule(), check.Selection{Checks: []check.Name{check.Fargate}})
}

// WithPlans is All with the codes that only a plan can have.
var WithPlans = sync.OnceValue(func() *check.RuleSet {
	return check.NewRuleSet(All().Edges, append(slices.Clone(All().Rules), check.Rule{Codes: planning.Entries})...)
})

// Only runs one rule, which may report any code. The error is ctx's.
func Only(ctx context.Context, source check.Source, rule check.Rule, selection check.Selection) (check.Result, error) {
	rules := *WithPlans()
	rules.Rules = []check.Rule{rule}
	return check.NewEvaluator(source, &rules, selection).Run(ctx)
}
