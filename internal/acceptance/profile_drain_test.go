package acceptance

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/eks"
)

// queryDNSThroughout sends a query every 100 ms while f runs, and checks that each is answered.
func queryDNSThroughout(t *testing.T, l *lab.Lab, f func()) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	var queries sync.WaitGroup
	sent := 0
	queries.Go(func() {
		for tick := time.Tick(100 * time.Millisecond); ctx.Err() == nil; <-tick {
			sent++
			queries.Go(func() {
				if _, err := l.QueryDNS(t.Context(), lab.APIServiceName); err != nil {
					t.Errorf("a DNS query went unanswered: %v", err)
				}
			})
		}
	})
	defer func() {
		stop()
		queries.Wait()
		t.Logf("sent %d DNS queries", sent)
	}()
	f()
}

// It runs alone, because a query that is starved of CPU also goes unanswered.
func TestProfileSelectorsChangeWhileDNSAnswers(t *testing.T) {
	l := profileLab(t)
	l.EKS.Set(func(s *eks.Settings) { s.PodStart = 500 * time.Millisecond })
	config := func(name, other string, lines ...string) string {
		return l.User.Provider() + profileBlock(l, "dns", append(lines, name,
			"selector {\n namespace = \"kube-system\"\n labels = { k8s-app = \"kube-dns\" }\n}",
			fmt.Sprintf("selector {\n namespace = %q\n}", other),
			"lifecycle {\n create_before_destroy = true\n}")...)
	}
	const prefix = `fargate_profile_name_prefix = "dns-"`
	m := newModule(t, config(prefix, "a"))
	m.apply()
	must(t, l.InstallDNS(t.Context(), nil))
	must(t, l.AwaitRollout(t.Context(), "kube-system", "coredns"))
	must(t, l.AwaitDNS(t.Context()))
	old := l.EKS.Profiles()[0].Name

	m.configure(config(`fargate_profile_name = "dns"`, "b"))
	output := m.plan(true)
	says(t, output, "Warning: Replacing this Fargate profile stops its pods", "use fargate_profile_name_prefix")
	neverSays(t, output, "unless create_before_destroy")

	m.configure(config(prefix, "b", "timeouts {\n delete = \"2s\"\n}"))
	queryDNSThroughout(t, l, func() { output = m.apply() })
	says(t, output, "stops its pods unless create_before_destroy is set", "1 added, 0 changed, 1 destroyed")
	current := l.EKS.Profiles()[0].Name
	profilesAre(t, l, current+" ACTIVE")
	pods, err := l.Pods(t.Context(), "kube-system", "coredns")
	must(t, err)
	for _, pod := range pods {
		if profile := pod.Labels["eks.amazonaws.com/fargate-profile"]; profile != current || profile == old || lab.PodStatus(pod) != "Ready" {
			t.Errorf("pod %s is %s on profile %s, want Ready on %s", pod.Name, lab.PodStatus(pod), profile, current)
		}
	}
	if writes := l.Writes(); len(pods) != 2 || len(writes) != 2 {
		t.Errorf("want one eviction for each of two pods; got %d pods and the writes %+v", len(pods), writes)
	}

	// Pods that cannot start on the new profile keep the old one alive.
	l.EKS.Set(func(s *eks.Settings) { s.Provisioning = eks.ProvisioningTimeout })
	m.configure(config(prefix, "c"))
	queryDNSThroughout(t, l, func() { m.fails("apply", "kube-system/coredns", "(timeouts.delete)", "The profile is kept") })
	profilesAre(t, l, l.EKS.Profiles()[0].Name+" ACTIVE", current+" ACTIVE")

	// An API server that is out of reach does not.
	l.Proxy.Refuse()
	within(t, 30*time.Second, func() { says(t, m.apply(), "Warning: The Fargate profile was not drained") })
	profilesAre(t, l, l.EKS.Profiles()[0].Name+" ACTIVE")
}
