package acceptance

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

// The fixture is what version 0.1.0 wrote, and is never edited: a change of
// schema that fails here needs a state upgrader. The lab is made into the
// cluster that it was written for.
func TestStateOfTheFirstVersionOpens(t *testing.T) {
	t.Parallel()
	fixture := func(name string) string {
		content, err := os.ReadFile(filepath.Join("testdata", "state-0.1.0", name))
		must(t, err)
		return string(content)
	}
	l := profileLab(t)
	must(t, l.AddProfile(t.Context(), "dns", scenario.DNSSelector))
	must(t, l.InstallDNS(t.Context(), nil))
	must(t, l.AwaitRollout(t.Context(), "kube-system", "coredns"))
	must(t, l.Apply(t.Context(), fixture("objects.yaml")))
	l.EKS.EditCluster(func(c *eks.Cluster) { c.CreatedAt.Time = time.Date(2026, 12, 25, 14, 54, 10, 750e6, time.UTC) })
	l.EKS.EditProfile("dns", func(p *eks.Profile) {
		p.ARN = "arn:aws:eks:us-east-1:111122223333:fargateprofile/lab/dns/c7601085-b2ce-98cc-a2f7-e6f3a9086615"
		p.RoleARN, p.Subnets = "arn:aws:iam::111122223333:role/pods-ojl4ifba", []string{"subnet-32505375c5d3b1e9f", "subnet-d06f4d355361daaea"}
		p.Tags = map[string]string{profileOwnerTag: "vw24ymzg2pg4ecel6ce4wt3p76eltm4rtjab"}
	})

	m := newModule(t, l.User.Provider()+fixture("main.tf"))
	must(t, m.Write("terraform.tfstate", fixture("state.json")))
	neverSays(t, m.plan(false), "Warning")

	// It still knows what it owns.
	says(t, m.destroy(), "4 destroyed")
	profilesAre(t, l)
	rbacObjectsAre(t, l, 0)
}
