// Package forecast says what an apply would come to. It reaches the account, and the clusters that exist, for the rules that judge a plan.
package forecast

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/check/rules/planning"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/planned/tfaws"
	"terraform-provider-preflight/internal/redact"
	"terraform-provider-preflight/internal/tfplan"
)

// ErrNoCluster is for a plan with nothing to judge.
var ErrNoCluster = errors.New("it has no EKS cluster, and nothing that belongs to one: " +
	"pass the plan of the root module that has aws_eks_cluster, made without a -target that leaves it out")

// Options say how a Terraform plan is judged.
type Options struct {
	// Config has the region and the profile for a plan that does not show its own.
	Config  cluster.Config
	Offline bool
	Ignore  []string
}

// OfTerraform judges a Terraform plan. The error is ErrNoCluster or ctx's.
func OfTerraform(ctx context.Context, plan *tfplan.Plan, options Options) (check.Result, error) {
	parts := tfaws.Describe(plan)
	if len(parts) == 0 {
		return check.Result{}, ErrNoCluster
	}
	var all verdict
	for _, part := range parts {
		j := &judge{plan: part, selection: check.Selection{Ignore: options.Ignore, CommandLine: true}, verdict: &all}
		j.connect(ctx, options)
		if err := j.run(ctx); err != nil {
			return check.Result{}, err
		}
	}
	mask := newMask(plan.Secrets())
	return all.result(func(text string) string { return parts[0].Changes.WithAddresses(mask.apply(text)) }), nil
}

// Of judges what is described by other means than a plan, with the account of a connector. The error is a cluster.ConfigError or ctx's.
func Of(ctx context.Context, plan *planned.Plan, connector *cluster.Connector) (check.Result, error) {
	j := &judge{plan: plan, verdict: &verdict{}}
	if err := j.reach(ctx, connector); cluster.IsConfigError(err) {
		return check.Result{}, err
	}
	err := j.run(ctx)
	return j.verdict.result(plan.Changes.WithAddresses), err
}

// judge judges the part of a plan that is in one account and region.
type judge struct {
	plan      *planned.Plan
	selection check.Selection
	verdict   *verdict

	// These are nil if AWS is not asked, and noAccount then says why.
	connector *cluster.Connector
	account   *cluster.AWS
	noAccount string
}

// connect reaches the plan's account if it can be sure of it. Another account would lack the plan's subnets and roles.
func (j *judge) connect(ctx context.Context, options Options) {
	config, location := options.Config, &j.plan.Location
	switch {
	case options.Offline:
		j.noAccount = "--offline makes no call to AWS"
	case location.RegionHidden && config.AWS.Region == "":
		j.noAccount = "the plan does not show its region, which --region would give"
	case location.AccountHidden && config.AWS.Profile == "":
		j.noAccount = "the plan does not show which account its provider uses, and --profile names none"
	default:
		config.AWS.Profile = cmp.Or(config.AWS.Profile, location.Profile)
		if err := j.reach(ctx, cluster.NewConnector(config)); err != nil {
			j.verdict.warnNoAccount(j.noAccount)
		}
	}
}

const connectTimeout = 10 * time.Second

func (j *judge) reach(ctx context.Context, connector *cluster.Connector) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	location := &j.plan.Location
	account, err := connector.AWS(ctx, location.Region)
	var caller string
	if err == nil {
		caller, err = account.Caller(ctx)
	}
	identity, _ := arn.Parse(caller)
	if err == nil && cmp.Or(location.Account, identity.AccountID) != identity.AccountID {
		err = fmt.Errorf("the credentials are of account %s, and the plan is for %s", identity.AccountID, location.Account)
	}
	if err != nil {
		j.noAccount = "AWS was not read (" + redact.Text(cluster.Brief(err)) + ")"
		return err
	}
	j.connector, j.account = connector, account
	location.Region, location.Account, location.Caller = account.Region, identity.AccountID, cmp.Or(location.Caller, caller)
	return nil
}

func (j *judge) run(ctx context.Context) error {
	account := j.account
	if account == nil {
		account = cluster.Offline()
	}
	source, err := collect.Observe(ctx, collect.DialOverlaid(account, j.plan.Changes.Over))
	if err != nil {
		return err
	}
	review := &planning.Review{Plan: j.plan, NoAccount: j.noAccount}
	result, err := rules.Only(ctx, source, review.Rule(), j.selection)
	if err != nil {
		return err
	}
	j.verdict.add(result.Findings, review.Ledger)
	for _, c := range j.plan.Clusters {
		if err := j.judgeLiving(ctx, c); err != nil {
			return err
		}
	}
	return nil
}
