package main

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/check/rules/planning"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/teardown"
)

// permissionFiles returns the files of examples/permissions by name.
func permissionFiles() map[string]string {
	var inputs []input.Info
	for _, kind := range input.Kinds() {
		inputs = append(inputs, kind.Info)
	}
	for _, lookup := range input.Lookups() {
		inputs = append(inputs, *lookup.Input())
	}
	slices.SortFunc(inputs, func(a, b input.Info) int { return strings.Compare(a.Key, b.Key) })
	var plan, apply, webhooks []input.Info
	for _, info := range slices.Concat(inputs, operations) {
		switch {
		case info.ForWebhooks:
			webhooks = append(webhooks, info)
		case info.Privileged:
			apply = append(apply, info)
		default:
			plan = append(plan, info)
		}
	}
	var prerequisites []input.Info
	for _, info := range planning.Inputs {
		prerequisites = append(prerequisites, *info)
	}
	var tearingDown []input.Info
	for _, permission := range teardown.Permissions() {
		tearingDown = append(tearingDown, input.Info{Purpose: permission.Purpose, Rules: []rbacv1.PolicyRule{permission.Rule}})
	}
	return map[string]string{
		"teardown-role.yaml": role("preflight-teardown", tearingDown,
			"For preflight_teardown and preflight teardown, on top of preflight-plan. It can take the cluster out of service."),
		"teardown-policy.json": policy(statement{
			Sid: "Read", Action: sets.List(sets.New(leftovers.Actions...).Insert("eks:DescribeCluster")), Resource: "*",
		}),
		"plan-role.yaml": role("preflight-plan", plan,
			"Enough for plans, the data sources, a gate without retry_stalled, and the command line. Nothing here changes the cluster."),
		"plan-minimal-role.yaml": minimalPlanRole(plan),
		"apply-role.yaml": role("preflight-apply", apply,
			"What repairs need, on top of preflight-plan. Each group of rules serves one feature, and can go if you do not use it."),
		"webhook-role.yaml": role("preflight-webhooks", webhooks,
			"Optional, on top of preflight-plan: the tests of admission webhooks. Without it a webhook that cannot be tested is under "+
				"Not proved."),
		"plan-policy.json":          policy(statement{Sid: "Read", Action: actionsOf(plan), Resource: "*"}),
		"prerequisites-policy.json": policy(statement{Sid: "Read", Action: actionsOf(prerequisites), Resource: "*"}),
		"apply-policy.json": policy(append([]statement{{Sid: "Write", Action: actionsOf(apply), Resource: "*"}},
			checkedByEKS...)...),
	}
}

// revealing are the resources through which a reader may come upon a secret, or reach a pod.
var revealing = []string{"configmaps", "pods/log", "pods/portforward"}

// minimalPlanRole is the plan role, with what is revealing moved to a Role in the namespace of cluster DNS.
func minimalPlanRole(plan []input.Info) string {
	var clusterWide []input.Info
	local := input.Info{Purpose: "The Corefile, CoreDNS's log, and the DNS query."}
	for _, info := range plan {
		all := info.Rules
		info.Rules = nil
		for _, rule := range all {
			if sets.New(rule.Resources...).HasAny(revealing...) {
				local.Rules = append(local.Rules, rule)
			} else {
				info.Rules = append(info.Rules, rule)
			}
		}
		clusterWide = append(clusterWide, info)
	}
	const name = "preflight-plan-minimal"
	return role(name, clusterWide, "The plan role without logs, port-forwards and ConfigMaps. Bind it together with the Role below.") +
		"---\n" + comment("", "On OpenShift, the namespace is openshift-dns.") +
		"apiVersion: rbac.authorization.k8s.io/v1\nkind: Role\nmetadata:\n  name: " + name + "\n  namespace: kube-system\n" +
		rulesOf([]input.Info{local})
}

func role(name string, infos []input.Info, about string) string {
	return comment("", about) + "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata:\n  name: " + name + "\n" +
		rulesOf(infos)
}

// rulesOf groups the rules by their purpose, and joins those that differ only in their resource.
func rulesOf(infos []input.Info) string {
	var purposes []string
	rules := map[string][]rbacv1.PolicyRule{}
	for _, info := range infos {
		for _, rule := range info.Rules {
			group := rules[info.Purpose]
			if group == nil {
				purposes = append(purposes, info.Purpose)
			}
			i := slices.IndexFunc(group, func(r rbacv1.PolicyRule) bool {
				return slices.Equal(r.APIGroups, rule.APIGroups) && slices.Equal(r.Verbs, rule.Verbs) &&
					slices.Equal(r.ResourceNames, rule.ResourceNames)
			})
			if i < 0 {
				rules[info.Purpose] = append(group, rule)
			} else {
				group[i].Resources = sets.List(sets.New(group[i].Resources...).Insert(rule.Resources...))
			}
		}
	}
	text := "rules:\n"
	for _, purpose := range purposes {
		text += comment("  ", purpose)
		for _, rule := range rules[purpose] {
			text += fmt.Sprintf("  - apiGroups: %q\n    resources: [%s]\n", rule.APIGroups, strings.Join(rule.Resources, ", "))
			if len(rule.ResourceNames) > 0 {
				text += fmt.Sprintf("    resourceNames: [%s]\n", strings.Join(rule.ResourceNames, ", "))
			}
			text += fmt.Sprintf("    verbs: [%s]\n", strings.Join(rule.Verbs, ", "))
		}
	}
	return text
}

func comment(indent, text string) string {
	return indent + "# " + strings.ReplaceAll(text, ". ", ".\n"+indent+"# ") + "\n"
}

type statement struct {
	Sid, Effect string
	Action      []string
	Resource    string
	Condition   json.RawMessage `json:",omitempty"`
}

func actionsOf(infos []input.Info) []string {
	actions := sets.New[string]()
	for _, info := range infos {
		actions.Insert(info.Actions...)
	}
	return sets.List(actions)
}

func policy(statements ...statement) string {
	for i := range statements {
		statements[i].Effect = "Allow"
	}
	text, _ := json.MarshalIndent(struct {
		Version   string
		Statement []statement
	}{"2012-10-17", statements}, "", "  ")
	return string(text) + "\n"
}
