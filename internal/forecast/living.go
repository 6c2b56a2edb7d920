package forecast

import (
	"cmp"
	"context"
	"slices"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/check/rules/planning"
	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

const readiness = "readiness for the upgrade"

// judgeLiving asks a cluster that exists about the changes that bear on what runs in it. The error is ctx's.
func (j *judge) judgeLiving(ctx context.Context, c *planned.Cluster) error {
	upgrades := c.Action == planned.Update && model.Minor(c.Version) == model.Minor(c.FormerVersion)+1
	ending := planning.EndingProfiles(c)
	if !upgrades && len(ending) == 0 {
		return nil
	}
	source, why := j.observe(ctx, c)
	if source == nil {
		var ledger planning.Ledger
		if upgrades {
			ledger = append(ledger, planning.Entry{Address: c.Address, Check: check.Nodes, Topic: readiness, Why: why})
		}
		for _, profile := range ending {
			ledger = append(ledger, planning.Entry{Address: profile.Address, Check: check.Fargate, Topic: "pods", Why: why})
		}
		j.verdict.add(nil, ledger)
		return ctx.Err()
	}
	review := &planning.Review{Plan: j.plan}
	result, err := rules.Only(ctx, source, review.ProfileRule(c), j.selection)
	if err != nil {
		return err
	}
	j.verdict.add(result.Findings, review.Ledger)
	if !upgrades {
		return nil
	}
	if source, why = j.observe(ctx, c); source == nil {
		j.verdict.add(nil, planning.Ledger{{Address: c.Address, Check: check.Nodes, Topic: readiness, Why: why}})
		return ctx.Err()
	}
	return j.judgeUpgrade(ctx, source, c)
}

// observe returns nil, and why, if the cluster's API server cannot be reached.
func (j *judge) observe(ctx context.Context, c *planned.Cluster) (*collect.Observer, string) {
	if j.connector == nil || c.Name == "" {
		return nil, cmp.Or(j.noAccount, "the cluster's name is not known")
	}
	source, err := collect.Observe(ctx, collect.Dial(j.connector, cluster.Target{Name: c.Name, Region: j.plan.Location.Region}))
	if err != nil {
		return nil, "the cluster was not reached (" + cluster.Brief(err) + ")"
	}
	if connection, _ := source.Snapshot().Connection(); connection.Error != "" {
		return nil, "the cluster was not reached (" + cmp.Or(connection.Detail, string(connection.Error)) + ")"
	}
	return source, ""
}

// judgeUpgrade gives the cluster's resource what upgrade_to finds. Whatever else is wrong with the cluster is not the plan's doing.
func (j *judge) judgeUpgrade(ctx context.Context, source check.Source, c *planned.Cluster) error {
	result, err := rules.Run(ctx, source, check.Selection{Checks: []check.Name{check.Nodes}, UpgradeTo: c.Version, CommandLine: true})
	if err != nil {
		return err
	}
	entry := planning.Entry{Address: c.Address, Check: check.Nodes, Topic: readiness}
	if len(result.Gaps) > 0 {
		entry.Why = "we were " + result.Gaps[0].Why
	}
	var found []check.Finding
	for _, f := range result.Findings {
		// The plan's own add-ons are judged by the versions that they are to have.
		isPlanned := slices.ContainsFunc(c.Addons, func(addon *planned.Addon) bool { return facts.AddonRef(addon.Name) == f.Object })
		if (f.Code != codes.VersionSkew && f.Code != codes.PDBBlocksDrain) || isPlanned {
			continue
		}
		found = append(found, check.Finding{
			Code:        f.Code,
			Severity:    f.Severity,
			Object:      c.Ref(),
			NeedsAction: f.NeedsAction,
			Separate:    true,
			Summary:     c.Address + ": version goes to " + c.Version + ". " + f.Summary,
			Evidence: append(slices.Clone(f.Evidence),
				"AWS may accept the upgrade of the control plane, which comes before the nodes'."),
			Remedy: f.Remedy,
		})
	}
	restate := check.Rule{AlsoWhen: check.Always, Run: func(p *check.Pass) {
		for _, f := range found {
			p.Report(f)
		}
	}}
	result, err = rules.Only(ctx, source, restate, j.selection)
	j.verdict.add(result.Findings, planning.Ledger{entry})
	return err
}
