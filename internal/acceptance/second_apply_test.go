package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

// newDNSModule is newModule with modules/fargate-dns at ./fargate-dns.
func newDNSModule(t *testing.T, config string) module {
	t.Helper()
	m := newModule(t, config)
	must(t, os.CopyFS(filepath.Join(m.Dir, "fargate-dns"), os.DirFS(filepath.Join(lab.ModuleRoot(), "modules", "fargate-dns"))))
	return m
}

func dnsModuleBlock(l *lab.Lab, subnet string, lines ...string) string {
	return fmt.Sprintf(`
module "dns" {
  source                 = "./fargate-dns"
  pod_execution_role_arn = %q
  subnet_ids             = [%q]
  stable_for             = "0s"
  timeout                = "3m"
  %s
}
`, l.RoleARN, subnet, strings.Join(lines, "\n"))
}

func TestSecondApplyWithCorrectedSubnets(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	isolated, err := l.VPC.NewSubnet(t.Context(), "10.0.9.0/24", "a", "")
	must(t, err)
	m := newDNSModule(t, l.User.Provider()+dnsModuleBlock(l, isolated, `cluster_name = "lab"`, `fail_after = "2s"`))
	m.fails("apply", "[fargate_subnet_no_egress]", isolated, "(fail_after)")

	m.configure(l.User.Provider() + dnsModuleBlock(l, l.VPC.PrivateSubnets[0], `cluster_name = "lab"`))
	says(t, m.apply(), "2 added, 1 changed, 0 destroyed")
	dnsRunsOnTheOnlyProfile(t, l)
	m.plan(false)
}

func TestSecondApplyWithAnotherSelectorAndAFixedName(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	m := newModule(t, l.User.Provider()+bringUpBlocks(l))
	m.apply()

	m.configure(l.User.Provider() + bringUpBlocks(l, profileShopSelector))
	says(t, m.apply(), "Warning: Replacing this Fargate profile stops its pods", "use fargate_profile_name_prefix",
		"1 added, 1 changed, 1 destroyed")
	dnsRunsOnTheOnlyProfile(t, l)
	m.plan(false)

	// A gate that was written without the profile among its triggers does not wait again, so the profile must.
	untriggered := strings.NewReplacer(", profile = preflight_fargate_profile.dns.arn", "")
	m.configure(l.User.Provider() + untriggered.Replace(bringUpBlocks(l, profileShopSelector)))
	m.apply()
	l.EKS.Set(func(s *eks.Settings) { s.PodStart = 3 * time.Second })
	m.configure(l.User.Provider() + untriggered.Replace(bringUpBlocks(l)))
	says(t, m.apply(), "1 added, 0 changed, 1 destroyed")
	dnsRunsOnTheOnlyProfile(t, l)
	m.plan(false)
}

func TestSecondApplyWithARenamedProfile(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	config := func(name string) string {
		return l.User.Provider() + profileBlock(l, "dns", name, profileDNSSelector, "lifecycle {\n create_before_destroy = true\n}")
	}
	m := newModule(t, config(`fargate_profile_name = "dns"`))
	m.apply()
	must(t, l.AwaitRollout(t.Context(), "kube-system", "coredns"))

	// This name sorts later, so it gets the pods only when the last profile has stopped them.
	l.EKS.Set(func(s *eks.Settings) { s.AdmissionLag = 6 * time.Second })
	m.configure(config(`fargate_profile_name = "system"`))
	m.apply()
	must(t, l.AwaitPods(t.Context(), "kube-system", "coredns", "Ready"))
	must(t, l.AwaitDNS(t.Context()))
	dnsRunsOnTheOnlyProfile(t, l)

	// This prefix sorts earlier, so the pods are moved beforehand.
	writes := newWriteLog(l)
	m.configure(config(`fargate_profile_name_prefix = "dns-"`))
	says(t, m.apply(), "If it is set, all is well")
	dnsRunsOnTheOnlyProfile(t, l)
	writes.areSurgesOf(t, 2)
}

func TestBringUpWhileAdmissionLags(t *testing.T) {
	t.Parallel()
	l := scenario.Start(t, "fargate-only")
	l.EKS.Set(func(s *eks.Settings) { s.AdmissionLag = 45 * time.Second })
	m := newModule(t, l.User.Provider()+bringUpBlocks(l))
	neverSays(t, m.apply(), "Warning")
	dnsRunsOnTheOnlyProfile(t, l)
	if writes := l.Writes(); len(writes) > 20 {
		t.Errorf("45 s of lag cost %d writes", len(writes))
	}
	m.plan(false)
}

func TestSecondApplyAfterAKill(t *testing.T) {
	t.Parallel()
	const pendingTag = "terraform-provider-preflight/pending"
	l := profileLab(t)
	l.EKS.Set(func(s *eks.Settings) { s.ProfileCreate = 3 * time.Second })
	config := l.User.Provider() + profileBlock(l, "shop", `fargate_profile_name_prefix = "shop-"`, profileShopSelector)
	m := newModule(t, config)
	killWhileAProfileIs(m, l, "CREATING")
	leaked := l.EKS.Profiles()[0]
	neverSays(t, m.State(), leaked.Name)

	// Another configuration has the same prefix.
	l.EKS.Set(func(s *eks.Settings) { s.ProfileCreate = 0 })
	other := newModule(t, strings.Replace(config, `namespace = "shop"`, `namespace = "bank"`, 1))
	says(t, other.apply(), "Warning: The cluster has Fargate profiles that may be in no state", leaked.Name)
	theirs := l.EKS.Profiles()[0].Name

	neverSays(t, m.apply(), "Warning")
	profilesAre(t, l, theirs+" ACTIVE", leaked.Name+" ACTIVE")
	says(t, m.State(), leaked.ARN)
	if profiles := l.EKS.Profiles(); slices.ContainsFunc(profiles, func(p eks.Profile) bool { return p.Tags[pendingTag] != "" }) {
		t.Errorf("a profile in a state is still pending: %+v", profiles)
	}
	m.plan(false)

	// Once it is in a state, not even an equal configuration takes it.
	twin := newModule(t, config)
	twin.apply()
	twin.destroy()
	m.destroy()
	profilesAre(t, l, theirs+" ACTIVE")
}

func TestSecondApplyReplacesTheCluster(t *testing.T) {
	t.Parallel()
	s, _ := scenario.Get("fargate-only")
	s.Options.Uncreated = true
	l := lab.Start(t, s.Options)
	// The name is known in every plan, as it is beside terraform-aws-modules/eks.
	config := func(endpoint string) string {
		lines := []string{"cluster_name = aws_eks_cluster.this.name", "cluster_endpoint = " + endpoint}
		return "provider \"aws\" {\n" + l.User.AWSArguments() + "}\n" + l.User.Provider() + fmt.Sprintf(`
resource "aws_eks_cluster" "this" {
  name     = %q
  role_arn = %q
  vpc_config {
    subnet_ids              = ["%s"]
    endpoint_private_access = true
  }
  lifecycle { ignore_changes = all }
}`, l.ClusterName, l.ClusterRoleARN, strings.Join(l.VPC.PrivateSubnets, `", "`)) +
			dnsModuleBlock(l, l.VPC.PrivateSubnets[0], lines...) + rbacBlock("reader", append(lines, rbacSubject, rbacRule("get"))...)
	}
	m := newDNSModule(t, config("null"))
	m.apply()
	writes := newWriteLog(l)

	m.configure(config("aws_eks_cluster.this.endpoint"))
	says(t, m.apply(), "0 added, 4 changed, 0 destroyed")
	writes.are(t)

	output := m.apply("-replace=aws_eks_cluster.this")
	says(t, output, "Warning: The resource is planned anew for a new cluster", `-/+ resource "aws_eks_cluster"`,
		"5 added, 0 changed, 5 destroyed")
	dnsRunsOnTheOnlyProfile(t, l)
	rbacObjectsAre(t, l, 2)
	m.plan(false)

	m.configure(config("null"))
	says(t, m.plan(true), "0 to add, 4 to change, 0 to destroy")
}
