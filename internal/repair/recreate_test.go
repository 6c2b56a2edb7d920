package repair

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/facts"
	"terraform-provider-preflight/internal/clientset/clientsettest"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/rollout"
	"terraform-provider-preflight/internal/snapshot"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

// simulation plays rounds on CoreDNS's three pods, a tenth of a second apart on synctest's clock.
type simulation struct {
	*st.Cluster
	recreator rollout.Recreator
	t         *testing.T
	// born gives a new pod its fate.
	born st.State
	// deletions are the times at which a pod was deleted.
	deletions []time.Duration
}

func simulate(t *testing.T, first func(*simulation) st.State) *simulation {
	s := &simulation{Cluster: st.BareEKS(), t: t}
	dnsProfile(s.Cluster)
	s.born, s.DNS.Replicas = first(s), 3
	s.DNS.Recreate(s.born)
	return s
}

func missing(*simulation) st.State { return st.NoNodes }

func placed(pod *corev1.Pod) {
	st.TakenBy("dns")(pod)
	st.Ready(pod)
	pod.Spec.NodeName = "fargate-ip-1"
}

func refusedBy(profile, message string) func(*simulation) st.State {
	return func(s *simulation) st.State {
		return func(pod *corev1.Pod) {
			st.TakenBy(profile)(pod)
			st.Unscheduled("")(pod)
			s.Warn("Pod", pod, 0, "FailedScheduling", message)
		}
	}
}

func stateOf(s *snapshot.Snapshot, name string) workloadState {
	return st.Ask(s, check.Selection{}, func(p *check.Pass) workloadState {
		if w := facts.ClusterDNS(p).Workload; w.Name == name {
			return observeWorkload(p, w, true)
		}
		all := facts.UnsettledWorkloads(p)
		return observeWorkload(p, all[slices.IndexFunc(all, func(w *model.Workload) bool { return w.Name == name })], true)
	})
}

// run returns how many pods it deleted.
func (s *simulation) run(d time.Duration) int {
	before, kube := len(s.deletions), clientsettest.Wrap(fake.NewClientset())
	for end := s.Time.Add(d); s.Time.Before(end); s.Time = s.Time.Add(100 * time.Millisecond) {
		w := stateOf(s.Build(), s.DNS.Name)
		round, err := s.recreator.Next(s.t.Context(), kube, w.candidates(w.missedWebhook(false)))
		if err == nil {
			_, err = s.recreator.Delete(s.t.Context(), kube, round)
		}
		if err != nil {
			s.t.Fatal(err)
		}
		time.Sleep(100 * time.Millisecond)
		for _, pod := range round.Stuck {
			round.Missed = append(round.Missed, pod.Pod)
		}
		for _, gone := range round.Missed {
			pod := s.DNS.Pods[slices.IndexFunc(s.DNS.Pods, func(pod *corev1.Pod) bool { return pod.UID == gone.UID })]
			pod.UID, pod.CreationTimestamp.Time = types.UID(pod.Name+s.Time.String()), s.Time
			s.born(pod)
			s.deletions = append(s.deletions, s.Time.Sub(st.Now))
		}
	}
	return len(s.deletions) - before
}

func TestMissedPodsAreTriedWithACanaryUntilOneIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for name, s := range map[string]*simulation{
			"no profile took them": simulate(t, missing), "an old one did": simulate(t, refusedBy("old", "blocked")),
		} {
			s.run(time.Minute)
			if first := s.deletions[:4]; !slices.Equal(first, []time.Duration{0, 0, 0, 500 * time.Millisecond}) {
				t.Errorf("%s: the first deletions are at %s, want all three pods and then one", name, first)
			}
			if got := s.run(20 * time.Second); got != 4 {
				t.Errorf("%s: %d deletions in 20 s, want one in 5 s", name, got)
			}
			s.born = placed
			if got, last := s.run(10*time.Second), s.deletions[len(s.deletions)-3:]; got != 3 || last[2]-last[0] > 100*time.Millisecond {
				t.Errorf("%s: %d deletions, the last at %s; want the canary and at once the rest", name, got, last)
			}
		}
	})
}

func TestRefusedPodsAreReplacedOncePerChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t, refusedBy("dns", "Pod execution role is not found in auth config"))
		auth := &corev1.ConfigMap{ObjectMeta: st.Meta(st.System, "aws-auth")}
		s.ConfigMaps.Items = append(s.ConfigMaps.Items, auth)
		// The third pod's refusal comes late.
		late := s.Events.Items[2]
		s.Events.Items, s.DNS.Pods[2].CreationTimestamp = s.Events.Items[:2], st.Ago(0)
		if got := s.run(time.Second); got != 2 {
			t.Errorf("%d deletions, want the two that were refused", got)
		}
		s.Events.Items = append(s.Events.Items, late)
		if got := s.run(30 * time.Second); got != 1 {
			t.Errorf("%d deletions, want only the third", got)
		}
		auth.ResourceVersion = "900"
		if got := s.run(30 * time.Second); got != 3 {
			t.Errorf("%d deletions after a change, want each pod once", got)
		}
	})
}

func TestPodsRefusedForAClaimArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := simulate(t,
			refusedBy("dns", "Pod not supported on Fargate: volumes not supported: data not supported because: PVC data not bound"))
		s.run(40 * time.Second)
		if got := s.run(time.Minute); got != 6 {
			t.Errorf("%d deletions in a minute, want each pod twice", got)
		}
	})
}

func TestAJobKeepsItsLastTry(t *testing.T) {
	c := st.BareEKS()
	dnsProfile(c)
	c.Add("Job", st.System, "migrate", 1).Set(st.NoNodes)
	for failed, want := range map[int32]int{5: 1, 6: 0} {
		s := c.Settle()
		s.Jobs.Items[0].Status = batchv1.JobStatus{Active: 1, Failed: failed}
		w := stateOf(s.Snapshot(), "migrate")
		r, err := new(rollout.Recreator).Next(t.Context(), clientsettest.Wrap(fake.NewClientset()), w.candidates(w.missedWebhook(false)))
		if err != nil || len(r.Missed) != want || r.AwaitsAdmission != (want > 0) {
			t.Errorf("after %d failures: %+v, %v", failed, r, err)
		}
	}
}

func TestSpare(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*st.App)
		want   string
	}{
		"both serve":               {func(*st.App) {}, "coredns-1"},
		"one does not":             {func(a *st.App) { st.Creating(a.Pods[1]) }, "coredns-2"},
		"the other is starting":    {func(a *st.App) { st.TakenBy("dns")(a.Pods[1]); st.Unscheduled("")(a.Pods[1]) }, ""},
		"the other is terminating": {func(a *st.App) { st.Terminating(a.Pods[1]) }, ""},
		"the only one":             {func(a *st.App) { a.Replicas, a.Pods = 1, a.Pods[:1] }, ""},
	} {
		cluster := st.Kubeadm()
		c.change(cluster.DNS)
		w := stateOf(cluster.Build(), "coredns")
		got := ""
		if pod := spare(w.Workload, w.missedWebhook(true)); pod != nil {
			got = pod.Name
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
