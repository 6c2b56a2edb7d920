package acceptance

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

// newFargateModule is newModule with modules/fargate at ./fargate, and both providers set up for the lab.
func newFargateModule(t *testing.T, l *lab.Lab, config string) module {
	t.Helper()
	m := newModule(t, config)
	m.Env = l.User.AWSEnv()
	m.copyIn("modules/fargate", "fargate")
	return m
}

// copyIn copies a folder of the checkout into the module.
func (m module) copyIn(from, to string) {
	m.t.Helper()
	must(m.t, os.CopyFS(filepath.Join(m.Dir, to), os.DirFS(filepath.Join(lab.ModuleRoot(), from))))
}

func fargateModuleBlock(l *lab.Lab, label string, lines ...string) string {
	return fmt.Sprintf(`
module %q {
  source       = "./fargate"
  cluster_name = %q
  subnet_ids   = ["%s"]
  stable_for   = "0s"
  timeout      = "3m"
  %s
}
`, label, l.ClusterName, strings.Join(l.VPC.PrivateSubnets, `", "`), strings.Join(lines, "\n"))
}

// policiesAre checks the names of the policies that are attached to a role.
func policiesAre(t *testing.T, roleARN string, want ...string) {
	t.Helper()
	attached, err := cloud.IAM().ListAttachedRolePolicies(t.Context(),
		&iam.ListAttachedRolePoliciesInput{RoleName: new(cloud.RoleName(roleARN))})
	must(t, err)
	var got []string
	for _, policy := range attached.AttachedPolicies {
		got = append(got, *policy.PolicyName)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("%s has the policies %q, want %q", roleARN, got, want)
	}
}

func TestFargateModuleChangesItsNamespaces(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	must(t, l.AddNamespace(t.Context(), "b", nil))
	must(t, l.Create(t.Context(), lab.Deployment("b", "web", nil)))
	config := func(namespaces string) string {
		return fargateModuleBlock(l, "fargate", "namespaces = ["+namespaces+"]") +
			`output "profiles" { value = module.fargate.namespace_profiles }`
	}
	m := newFargateModule(t, l, config(`"d", "c", "b", "team-*"`))
	neverSays(t, m.apply(), "Warning")
	dnsAnswers(t, l)
	first := namespacesAre(t, l, "b c d kube-system team-*")[0]
	policiesAre(t, first.RoleARN, "AmazonEKSFargatePodExecutionRolePolicy")
	must(t, l.AwaitRollout(t.Context(), "b", "web"))
	finishJob := runJob(t, l, "team-a", "backup")

	// kube-system's selector covers CoreDNS's, and no gate warns of that.
	m.configure(config(`"d", "a", "c", "kube-system", "b", "team-*"`))
	var output string
	touchesNoPod(t, l, func() { output = m.apply() })
	added := namespacesAre(t, l, "a kube-system", "b c d kube-system team-*")[0]
	says(t, output, "0 added, 3 changed, 0 destroyed", fmt.Sprintf(`"kube-system" = %q`, added.Name),
		fmt.Sprintf(`"team-*" = %q`, first.Name))
	neverSays(t, output, "Warning")

	m.configure(config(`"team-*", "kube-system", null, "a", "b", "c", "d"`))
	neverSays(t, m.plan(false), "Warning")

	finishJob()
	m.configure(config(`"d", "a", "kube-system", "b", "team-*"`))
	servingAtLeast(t, l, map[string]int{"b/web": 1, "kube-system/kube-dns": 2}, func() { warnsOnlyOf(t, m.apply(), "Pods will be moved") })
	if kept := namespacesAre(t, l, "b d kube-system team-*", "a kube-system")[1]; kept.ARN != added.ARN {
		t.Errorf("the other profile was replaced, by %s", kept.Name)
	}
	dnsAnswers(t, l)

	m.destroy()
	profilesAre(t, l)
}

func TestFargateModuleRefusesInThePlan(t *testing.T) {
	t.Parallel()
	l := profileLab(t)
	untrusted, err := cloud.NewRole(t.Context(), "ec2.amazonaws.com", cloud.PodExecutionPolicy)
	must(t, err)
	block := func(label string, lines ...string) string { return fargateModuleBlock(l, label, lines...) }
	namespaces := func(count int) string { return fmt.Sprintf(`namespaces = [for i in range(%d) : "n${i}"]`, count) }
	const selectors = `selectors = [{ namespace = "a" }]`
	public := strings.NewReplacer(l.VPC.PrivateSubnets[0], l.VPC.PublicSubnet)

	m := newFargateModule(t, l, block("twice", `namespaces = ["a", "b", "a"]`))
	m.fails("plan", "A namespace is listed twice")
	m = newFargateModule(t, l, block("keys", fmt.Sprintf(`profiles = {
  empty  = {}
  unused = { %[1]s, iam_role_arn = %[2]q }
  theirs = { %[1]s, iam_role_arn = %[2]q, create_iam_role = false, iam_role_path = "/x/", name = "unused" }
}`, selectors, l.RoleARN)))
	m.fails("plan", "A profile needs selectors: empty.", "together, or neither: unused.",
		"Remove theirs.iam_role_path.", "Two profiles have the same name")

	// A value that is not known yet must not put off the check of the keys.
	m = newFargateModule(t, l, `resource "terraform_data" "later" { input = "x" }`+block("slips", `profiles = {
  a = { selectors = [{ namespace = "a", label = { app = terraform_data.later.output } }], timeouts = { update = "1m" } }
  b = { selector = [{ namespace = "b" }], subnets = [] }
  c = { `+selectors+
		`, iam_role_policy_statements = [{ action = ["*"], condition = [{ test = "a", variable = "b", values = [], key = "c" }] }] }
}`))
	for _, m.Program = range []string{"terraform", "tofu"} {
		exampleCommand(m, "init")
		m.fails("plan", "profiles has no such key: b.selector, b.subnets, a.selectors.label, a.timeouts.update, "+
			"c.iam_role_policy_statements.action, c.iam_role_policy_statements.condition.key.")
	}

	m = newFargateModule(t, l, block("many", namespaces(45))+public.Replace(block("public"))+
		block("given", fmt.Sprintf("pod_execution_role = { arn = %q }", untrusted))+
		block("boundary", fmt.Sprintf("pod_execution_role = { arn = %q }", l.RoleARN),
			`iam_role_permissions_boundary = "arn:aws:iam::aws:policy/x"`)+
		block("wide", `profiles = { wide = { selectors = [for i in range(6) : { namespace = "n${i}" }] } }`))
	m.fails("plan", "This takes 10 Fargate profiles, and profile_quota = 10 leaves room for 9", "[fargate_subnet_public]",
		l.VPC.PublicSubnet,
		"[fargate_role_invalid]", cloud.RoleName(untrusted), "and it makes none", "The profile wide has 6 selectors")

	// The near misses, a role whose ARN is not known yet, and an identity that may not see routes.
	l.AWS.Deny(l.User.AWS.Principal, "ec2:DescribeRouteTables")
	m = newFargateModule(t, l,
		block("most", namespaces(44))+public.Replace(block("unchecked", "check_prerequisites = false", "probe = {}"))+
			block("later", "pod_execution_role = { arn = terraform_data.role.output }", "coredns = false", `namespaces = ["a"]`,
				"profiles = { a = { "+selectors+" }, off = { create = false } }")+
			fmt.Sprintf(`resource "terraform_data" "role" { input = %q }`, l.RoleARN))
	output := m.plan(true)
	says(t, output, `module.most.preflight_fargate_profiles.this[0] will be created`,
		`module.later.preflight_fargate_profile.named["a"] will be created`,
		`"preflight.terraform.io/probe" = "fargate"`, "prerequisites were not all checked", "ec2:DescribeRouteTables")
	neverSays(t, output, "module.later.module.", "module.later.preflight_coredns", `named["off"]`)
}

func TestFargateModuleHonoursPastedKeys(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	const readOnly = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess"
	name := cloud.RoleName(l.RoleARN) + "-own"
	config := func(version int) string {
		return fmt.Sprintf(`resource "terraform_data" "network" { input = %d }`, version) + fargateModuleBlock(l, "fargate", fmt.Sprintf(`
depends_on = [terraform_data.network]
coredns    = false
checks     = ["api"]
tags       = { env = "lab" }
profiles = {
  given = { selectors = [{ namespace = "a" }], create_iam_role = false, iam_role_arn = %q, use_name_prefix = true }
  own = {
    name       = "renamed"
    selectors  = [{ namespace = "b", labels = { tier = "web" } }]
    subnet_ids = [%q]
    tags       = { team = "b" }
    timeouts   = { create = "7m" }

    iam_role_name                 = %q
    iam_role_use_name_prefix      = false
    iam_role_path                 = "/pods/"
    iam_role_description          = "Ours"
    iam_role_permissions_boundary = %[4]q
    iam_role_tags                 = { role = "yes" }
    iam_role_attach_cni_policy    = false
    iam_role_additional_policies  = { s3 = %[4]q }
    iam_role_policy_statements = [{
      effect = "Deny", actions = ["logs:PutLogEvents"], resources = ["*"]
      condition = [{ test = "Bool", variable = "aws:SecureTransport", values = ["false"] }]
    }]
  }
}`, l.RoleARN, l.VPC.PrivateSubnets[1], name, readOnly))
	}
	m := newFargateModule(t, l, config(1))
	says(t, m.apply(), `create = "7m"`)
	profiles := namespacesAre(t, l, "a", "b")
	given, own := profiles[0], profiles[1]
	if !strings.HasPrefix(given.Name, "given-") || own.Name != "renamed" {
		t.Errorf("the profiles are named %s and %s", given.Name, own.Name)
	}
	policiesAre(t, own.RoleARN, "AmazonEKSFargatePodExecutionRolePolicy", "AmazonS3ReadOnlyAccess")
	reply, err := cloud.IAM().GetRole(t.Context(), &iam.GetRoleInput{RoleName: &name})
	must(t, err)
	inline, err := cloud.IAM().GetRolePolicy(t.Context(), &iam.GetRolePolicyInput{RoleName: &name, PolicyName: &name})
	must(t, err)
	says(t, *inline.PolicyDocument, "Deny", "PutLogEvents", "SecureTransport")
	if reply.Role.PermissionsBoundary == nil {
		t.Fatal("the role has no boundary")
	}
	var roleTags []string
	for _, tag := range reply.Role.Tags {
		roleTags = append(roleTags, *tag.Key)
	}
	slices.Sort(roleTags)
	got := []string{
		given.RoleARN, own.RoleARN, strings.Join(own.Subnets, " "), own.Selectors[0].Labels["tier"], own.Tags["env"], own.Tags["team"],
		aws.ToString(reply.Role.Description), aws.ToString(reply.Role.PermissionsBoundary.PermissionsBoundaryArn),
		strings.Join(roleTags, " "),
	}
	want := []string{
		l.RoleARN, "arn:aws:iam::" + cloud.Account + ":role/pods/" + name, l.VPC.PrivateSubnets[1], "web", "lab", "b", "Ours", readOnly,
		"env role team",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("the profiles and the role (-want +got):\n%s", diff)
	}

	// A change behind depends_on puts off the module's data sources, which must replace nothing.
	m.configure(config(2))
	output := m.plan(true)
	says(t, output, "will be read during apply", "0 to add", "0 to destroy")
	neverSays(t, output, `preflight_fargate_profile.named["own"] will`)
}

// guideBlock returns the terraform code block of a guide that holds the text.
func guideBlock(t *testing.T, guide, text string) string {
	t.Helper()
	page, err := os.ReadFile(filepath.Join(lab.ModuleRoot(), "templates", "guides", guide+".md.tmpl"))
	must(t, err)
	for part := range strings.SplitSeq(string(page), "```") {
		if code, ok := strings.CutPrefix(part, "terraform\n"); ok && strings.Contains(code, text) {
			return code
		}
	}
	t.Fatalf("the guide %s has no code with %q", guide, text)
	return ""
}

func TestFargateModuleTakesOverFromTheEKSModule(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	// Nothing recreates a pod that misses a profile of hashicorp/aws.
	l.EKS.Set(func(s *eks.Settings) { s.AdmissionLag = 0 })
	const profiles = `{
  karpenter = {
    selectors                    = [{ namespace = "karpenter" }]
    tags                         = { team = "platform" }
    iam_role_additional_policies = { s3 = "arn:aws:iam::aws:policy/AmazonS3ReadOnlyAccess" }
    iam_role_policy_statements   = [{ actions = ["logs:PutLogEvents"], resources = ["*"] }]
  }
}`
	eksBlock := func(line string) string {
		return fmt.Sprintf("module \"eks\" {\nsource = \"./eks\"\nname = %q\nsubnet_ids = [\"%s\"]\n%s\n}\n",
			l.ClusterName, strings.Join(l.VPC.PrivateSubnets, `", "`), line)
	}
	// The empty call has the one init install the module.
	m := newFargateModule(t, l, eksBlock("fargate_profiles = "+profiles)+fargateModuleBlock(l, "fargate", "count = 0"))
	m.copyIn("internal/acceptance/testdata/eks-module-profiles", "eks")
	m.apply()
	profile := namespacesAre(t, l, "karpenter")[0]
	runDeployment(t, l, "karpenter", "web", 2)
	pods, calls := readyPods(t, l, "karpenter"), len(l.AWS.Calls())

	m.configure(eksBlock("") +
		fargateModuleBlock(l, "fargate", "profiles = "+profiles, fmt.Sprintf("pod_execution_role = { arn = %q }", l.RoleARN)) +
		guideBlock(t, "migrating", "module.eks.module.fargate_profile"))
	output := m.apply()
	says(t, output, "4 added", "0 destroyed")
	neverSays(t, output, "Warning")
	for _, call := range l.AWS.Calls()[calls:] {
		if action, ok := strings.CutPrefix(call.Action, "iam:"); ok && !strings.HasPrefix(action, "Get") &&
			!strings.HasPrefix(action, "List") {
			t.Errorf("the move called %s", call.Action)
		}
	}
	kept := namespacesAre(t, l, "kube-system", "karpenter")[1]
	if kept.ARN != profile.ARN || kept.RoleARN != profile.RoleARN || !maps.Equal(pods, readyPods(t, l, "karpenter")) {
		t.Errorf("the profile or its pods changed: from %+v to %+v", profile, kept)
	}
	policiesAre(t, kept.RoleARN, "AmazonEKSFargatePodExecutionRolePolicy", "AmazonEKS_CNI_Policy", "AmazonS3ReadOnlyAccess")
	dnsAnswers(t, l)
	m.plan(false)
}

// awsCommand puts on the module's PATH an aws that gives the lab's token for the lab's cluster.
func (m module) awsCommand(l *lab.Lab) {
	m.t.Helper()
	bin := m.t.TempDir()
	must(m.t, os.WriteFile(filepath.Join(bin, "aws"), fmt.Appendf(nil, `#!/bin/sh
[ "$*" = "eks get-token --cluster-name %s" ] || exit 1
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"%s"}}'
`, l.ClusterName, l.User.Token), 0o700))
	m.Env = append(m.Env, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))
}

func hasNamespace(t *testing.T, l *lab.Lab, name string) bool {
	t.Helper()
	_, err := l.Client.CoreV1().Namespaces().Get(t.Context(), name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		must(t, err)
	}
	return err == nil
}

func TestKubernetesProviderWaitsForTheGate(t *testing.T) {
	t.Parallel()
	l := profileLab(t)
	namespace := func(name, clusterName string) string {
		return fmt.Sprintf(`
provider "kubernetes" {
  alias                  = %[1]q
  host                   = %[2]q
  cluster_ca_certificate = %[3]q
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "aws"
    args        = ["eks", "get-token", "--cluster-name", %[4]s]
  }
}
resource "kubernetes_namespace_v1" %[1]q {
  provider = kubernetes.%[1]s
  metadata { name = %[1]q }
}
`, name, l.Endpoint, l.CA, clusterName)
	}
	config := func(awaited, timeout string) string {
		return l.User.Provider() + namespace("gated", gateAddress+".cluster_name") +
			namespace("ungated", fmt.Sprintf("%q", l.ClusterName)) +
			gateBlock(l, `checks = ["api"]`, fmt.Sprintf("timeout = %q", timeout),
				fmt.Sprintf("wait_for {\napi_version = \"v1\"\nkind = \"Namespace\"\nname = %q\n}", awaited))
	}
	m := newModule(t, config("signal", "3s"))
	m.awsCommand(l)
	m.fails("apply", "with "+gateAddress, "signal")
	if gated, ungated := hasNamespace(t, l, "gated"), hasNamespace(t, l, "ungated"); gated || !ungated {
		t.Fatalf("behind a shut gate, the namespace gated exists: %t, and ungated: %t; want only ungated", gated, ungated)
	}

	must(t, l.AddNamespace(t.Context(), "signal", nil))
	m.configure(config("signal", "1m"))
	says(t, m.apply(), "2 added")
	if !hasNamespace(t, l, "gated") {
		t.Error("the gate opened, and the namespace was not made")
	}

	// A gate that waits again holds back the provider's updates too.
	m.configure(strings.Replace(config("another", "3s"), `name = "gated" }`, "\nname = \"gated\"\nlabels = { new = \"yes\" }\n}", 1))
	output := m.fails("apply", "kubernetes_namespace_v1.gated will be updated in-place", "with "+gateAddress, "another")
	neverSays(t, output, "kubernetes_namespace_v1.gated: Modifying")
}

func TestExampleBesideTheEKSModule(t *testing.T) {
	t.Parallel()
	l := lab.Start(t, lab.Options{EKS: true, NoDNS: true, Uncreated: true})
	m := exampleCopy(t, "complete/eks-module")
	m.copyIn("internal/acceptance/testdata/eks-module", "eks")
	example, err := os.ReadFile(filepath.Join(m.Dir, "main.tf"))
	must(t, err)
	registry := regexp.MustCompile(`source += "terraform-aws-modules/eks/aws"\s+version += ".*"`)
	m.configure(registry.ReplaceAllString(string(example), `source = "./eks"`))
	exampleConnect(m, l)
	m.Env = append(m.Env, "TF_VAR_vpc_id="+l.VPC.ID)
	m.awsCommand(l)
	m.copyIn("examples/complete/helm/chart", "../helm/chart")

	m.Program = "tofu"
	exampleCommand(m, "init")
	neverSays(t, m.plan(true), "Warning")
	m.Program = "terraform"
	must(t, os.Remove(filepath.Join(m.Dir, ".terraform.lock.hcl")))
	exampleCommand(m, "init")

	output := m.apply()
	if !phrase("module.fargate.preflight_gate.access[0]: Creation complete", "kubernetes_namespace_v1.shop: Creating",
		"preflight_gate.web: Creation complete").MatchString(output) {
		t.Errorf("want the namespace and the release after the gate:\n%s", output)
	}
	dnsAnswers(t, l)
	namespacesAre(t, l, "kube-system shop team-*")
	if !hasNamespace(t, l, "shop") {
		t.Error("the namespace was not made")
	}
	m.plan(false)
	says(t, m.plan(true, "-destroy"), "preflight_teardown.this will be destroyed")
}
