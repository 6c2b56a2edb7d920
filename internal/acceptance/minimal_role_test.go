package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/node"
	"terraform-provider-preflight/internal/lab/scenario"
)

// minimalPlanner has exactly the roles of plan-minimal-role.yaml.
func minimalPlanner(t *testing.T, l *lab.Lab, dnsNamespace string) lab.Identity {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(lab.ModuleRoot(), "examples/permissions/plan-minimal-role.yaml"))
	must(t, err)
	clusterWide, local, _ := strings.Cut(string(content), "---\n")
	var role rbacv1.ClusterRole
	must(t, yaml.UnmarshalStrict([]byte(clusterWide), &role))
	for _, rule := range role.Rules {
		if slices.ContainsFunc(rule.Resources, func(name string) bool { return name == "configmaps" || strings.HasPrefix(name, "pods/") }) {
			t.Errorf("the ClusterRole has %v", rule.Resources)
		}
	}
	must(t, l.Apply(t.Context(), strings.Replace(local, "namespace: kube-system", "namespace: "+dnsNamespace, 1)+fmt.Sprintf(`---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {namespace: %s, name: planner},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: preflight-plan-minimal}, subjects: [{kind: Group, name: planner}]}`,
		dnsNamespace)))
	return documented{role.Rules, documentedFor(t, "plan").actions}.identity(t, l, "planner")
}

func TestTheMinimalRoleGivesNoWarningOnAHealthyCluster(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"healthy-kubeadm", "healthy-fargate", "healthy-node-group", "healthy-auto-mode", "healthy-karpenter", "healthy-k3s",
		"healthy-webhooks", "healthy-openshift",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := scenario.Start(t, name)
			dnsNamespace := "kube-system"
			if name == "healthy-openshift" {
				dnsNamespace = "openshift-dns"
			}
			planner := minimalPlanner(t, l, dnsNamespace)
			cli := byKubeconfig(t, planner)
			if l.EKS != nil {
				cli = byName(t, l, planner)
			}
			for _, command := range [][]string{{"diagnose", "-A"}, {"wait", "--stable-for=0s", "--timeout=1m"}} {
				d := cli.verdict(command...)
				says(t, d.Report, "Status: healthy")
				neverSays(t, d.Report, "permission_missing")
			}
		})
	}
}

func TestTheMinimalRoleStillNamesACrash(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "healthy-kubeadm")
	l.Nodes.Simulate("default", "web", node.Behavior{State: node.CrashLoop, Log: "panic: private words"})
	must(t, l.Create(t.Context(), lab.Deployment("default", "web", nil)))
	must(t, l.AwaitPods(t.Context(), "default", "web", "CrashLoopBackOff"))
	d := byKubeconfig(t, minimalPlanner(t, l, "kube-system")).diagnose("-A")
	says(t, d.Report, "[container_crashing]", "[permission_missing]", "pods/log")
	neverSays(t, d.Report, "private words")
}
