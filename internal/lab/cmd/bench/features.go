package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"terraform-provider-preflight/internal/lab"
)

// feature is one thing that users ask for, in Terraform and on the command line. Either may be missing.
type feature struct {
	name, config, command string
}

// featuresAt asks for each feature on a cluster of populate, with arguments that grow as that does.
func featuresAt(l *lab.Lab, scale int, snapshot, manifests string) []feature {
	subnets, _ := json.Marshal(l.VPC.PrivateSubnets)
	block := func(header, body string) string {
		return fmt.Sprintf("%s \"this\" {\ncluster_name = %q\n%s\n}\n", header, l.ClusterName, body)
	}
	gate := func(body string) string { return block(`resource "preflight_gate"`, "stable_for = \"0s\"\n"+body) }
	cluster := " --cluster-name " + l.ClusterName
	wait, teams := "wait --stable-for=0s"+cluster, usualTeams*scale
	profile := fmt.Sprintf("subnet_ids = %s\npod_execution_role_arn = %q\n", subnets, l.RoleARN)
	return []feature{
		{
			"Nothing but the program",
			`output "ok" { value = provider::preflight::fargate_selector_matches({ namespace = "*" }, "a", {}) }`, "version",
		},
		{"Diagnosis of all namespaces", block(`data "preflight_diagnosis"`, `namespaces = ["*"]`), "diagnose -A" + cluster},
		{"Gate on all namespaces", gate(`namespaces = ["*"]`), wait + " -A"},
		{
			"wait_for in each team",
			gate(repeat(teams, "wait_for {\napi_version = \"apps/v1\"\nkind = \"Deployment\"\nnamespace = \"team-%[1]d\"\n}\n")),
			wait + repeat(teams, " --wait-for api_version=apps/v1,kind=Deployment,namespace=team-%[1]d"),
		},
		{"Helm release", gate("release {\nname = \"web\"\nnamespace = \"shop\"\n}"), wait + " --release shop/web"},
		{
			"can_i in each team", gate(repeat(teams, "can_i {\nverb = \"get\"\nresource = \"pods\"\nnamespace = \"team-%[1]d\"\n}\n")),
			wait + repeat(teams, " --can-i verb=get,resource=pods,namespace=team-%[1]d"),
		},
		{"dry_run in each team", gate(fmt.Sprintf("dry_run { manifest = file(%q) }", manifests)), wait + " --dry-run " + manifests},
		{"upgrade_to", gate(`upgrade_to = "1.35"`), wait + " --upgrade-to 1.35"},
		{"CoreDNS with nothing to repair", block(`resource "preflight_coredns"`, ""), "repair --yes" + cluster},
		{"Timeline", block(`data "preflight_timeline"`, ""), "timeline" + cluster},
		{"Snapshot", "", "snapshot -A" + cluster},
		{"Diagnosis of that snapshot", "", "diagnose -A --from " + snapshot},
		{"Teardown with nothing to delete", block(`resource "preflight_teardown"`, ""), "teardown" + cluster},
		{
			"RBAC for each team", block(`resource "preflight_rbac"`, "name = \"readers\"\n"+
				"rule {\napi_groups = [\"\"]\nresources = [\"pods\", \"services\"]\nverbs = [\"get\", \"list\"]\n}\n"+
				repeat(teams, "subject {\nkind = \"Group\"\nname = \"team-%[1]d\"\n}\n")), "",
		},
		{
			"EKS prerequisites, a group for each team",
			block(`data "preflight_eks_prerequisites"`, fmt.Sprintf("subnet_ids = %s\n", subnets)+
				repeat(teams, "node_group {\nname = \"team-%[1]d\"\ninstance_types = [\"m5.large\"]\n}\n")), "",
		},
		{
			"Fargate prerequisites, a pod for each team",
			block(`data "preflight_fargate_prerequisites"`, profile+"selector { namespace = \"team-*\" }\n"+
				repeat(teams, "pod { namespace = \"team-%[1]d\" }\n")), "",
		},
		{
			"Fargate profiles of 4 or 40 selectors", block(`resource "preflight_fargate_profiles"`,
				profile+"name_prefix = \"jobs-\"\nselectors = ["+repeat(4*scale, `{ namespace = "jobs-%[1]d" }, `)+"]"), "",
		},
	}
}

// timing is the seconds of a feature one way.
type timing struct {
	what    string
	seconds float64
}

// features times each feature on a usual cluster, and on one ten times as large.
func features(ctx context.Context) ([]figure, error) {
	usual, err := timeFeatures(ctx, 1)
	if err != nil {
		return nil, err
	}
	large, err := timeFeatures(ctx, 10)
	if err != nil {
		return nil, err
	}
	var figures []figure
	for i, t := range large {
		growth := t.seconds / usual[i].seconds
		figures = append(figures, figure{
			t.what, seconds(t.seconds), seconds(usual[i].seconds) + " at a tenth", ratio(growth), "linear", growth <= linear,
		})
	}
	return figures, nil
}

func timeFeatures(ctx context.Context, scale int) (timings []timing, err error) {
	l, err := lab.New(ctx, lab.Options{EKS: true, Nodes: usualNodes * scale, Direct: true})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, l.Close()) }()
	dir, err := os.MkdirTemp("", "features")
	if err = errors.Join(err, populate(ctx, l, scale)); err != nil {
		return nil, err
	}
	snapshot, manifests := filepath.Join(dir, "snapshot.json"), filepath.Join(dir, "manifests.yaml")
	program := append(l.User.AWSEnv(), lab.Binary())
	saved, err := exec.CommandContext(ctx, "env", append(program, "snapshot", "-A", "--cluster-name", l.ClusterName)...).Output()
	configMaps := repeat(usualTeams*scale, "---\n{apiVersion: v1, kind: ConfigMap, metadata: {namespace: team-%[1]d, name: settings}}\n")
	if err = errors.Join(err, os.WriteFile(snapshot, saved, 0o600), os.WriteFile(manifests, []byte(configMaps), 0o600)); err != nil {
		return nil, err
	}
	for _, f := range featuresAt(l, scale, snapshot, manifests) {
		if f.config != "" {
			took, err := timeApplyAndDestroy(ctx, l.User.Provider()+f.config)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			timings = append(timings, timing{f.name + ": apply and destroy", took})
		}
		if f.command != "" {
			took, err := measure(ctx, 3, "env", slices.Concat(program, strings.Fields(f.command))...)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", f.name, err)
			}
			timings = append(timings, timing{f.name + ": command", took.seconds})
		}
	}
	return timings, nil
}

func timeApplyAndDestroy(ctx context.Context, config string) (float64, error) {
	w, err := newWorkdir(ctx, config)
	if err != nil {
		return 0, err
	}
	var times []float64
	for range 3 {
		began := time.Now()
		if _, err := w.Apply(ctx); err != nil {
			return 0, err
		}
		if _, err := w.Destroy(ctx); err != nil {
			return 0, err
		}
		times = append(times, time.Since(began).Seconds())
	}
	return median(times), nil
}
