//go:build !realaws

package realaws

import (
	"strings"
	"testing"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
	"terraform-provider-preflight/internal/lab/scenario"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestLabCluster(t *testing.T) {
	l := scenario.Start(t, "healthy-node-group")
	for _, entry := range l.User.AWSEnv() {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
	t.Setenv(clusterVariable, l.ClusterName)
	t.Setenv(roleVariable, l.RoleARN)
	t.Setenv(subnetsVariable, strings.Join(l.VPC.PrivateSubnets, ","))
	if err := l.AddProfile(t.Context(), "theirs", eks.Selector{Namespace: "theirs"}); err != nil {
		t.Fatal(err)
	}

	t.Run("exercise", exercise)
	t.Run("a profile that destroy missed", func(t *testing.T) {
		g := setUp(t)
		if err := l.AddProfile(t.Context(), g.name+"-left", eks.Selector{Namespace: g.name}); err != nil {
			t.Fatal(err)
		}
	})

	if left := l.EKS.Profiles(); len(left) != 1 || left[0].Name != "theirs" {
		t.Errorf("the profiles are %+v, want only the one that was there", left)
	}
	for _, write := range l.Writes() {
		if !strings.Contains(write.URI, namePrefix) && write.URI != "/api/v1/namespaces" {
			t.Errorf("wrote outside the test's namespace: %+v", write)
		}
	}
}

func TestRefusesToGuessTheCluster(t *testing.T) {
	t.Setenv(roleVariable, "arn:aws:iam::111122223333:role/pods")
	_, err := targetFromEnv()
	want := "set PREFLIGHT_AWS_CLUSTER, PREFLIGHT_AWS_SUBNETS, AWS_REGION: see docs/guides/testing.md"
	if err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}
