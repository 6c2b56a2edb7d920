package rules_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/snapshot"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

// "PREFLIGHT_RECORD=1 make test-nodes" writes these snapshots, of real kubelets.
func TestSnapshotsOfRealNodes(t *testing.T) {
	cases := map[string]scenario{
		"first-boot": {spares: "coredns_token_rejected node_clock_skewed"},
		"no-cni":     {roots: "cni_not_ready", says: words("was Ready before"), omits: words("InvalidDiskCapacity", "they join")},
		"containerd-stopped": {
			roots: "node_not_ready", says: words("It was Ready until", "container runtime is down"), omits: words("to join"),
		},
		"kubelet-stopped":    {roots: "node_not_ready", says: words("unreachable since"), omits: words("to join")},
		"untrusted-kubelets": {roots: "kubelet_unreachable", says: words("serving certificates"), omits: words("allow TCP 10250")},
		"no-command":         {roots: "container_crashing", says: words("no program /bin/server"), omits: words("--previous")},
		"crash":              {roots: "container_crashing", says: words("fatal: no database")},
		"no-image":           {roots: "image_pull_failed"},
		"no-registry":        {roots: "image_pull_failed", says: words("does not reach the registry")},
		"dns-role-gone":      {roots: "coredns_rbac_missing", says: words("list endpointslices")},
		"dns-loop":           {roots: "coredns_loop"},
		"webhook-dropped":    {roots: "webhook_unavailable", says: words("allow TCP 9443")},
		"evicted":            {roots: "pod_evicted", says: words("1Mi")},
		"drained":            {roots: "node_not_ready?", says: words("uncordon node-2")},
		"rebooted":           {spares: "container_crashing workload_degraded"},
		"disk-pressure":      {roots: "node_not_ready?", says: words("DiskPressure")},
		"no-secret":          {roots: "pod_config_missing", says: words("Secret apps/web-tls")},
		"full-range":         {roots: "pod_sandbox_failed", says: words("pod range is used up")},
		"rejected":           {roots: "pod_rejected", says: words(`forbidden sysctl: "net.core.somaxconn"`, "allowedUnsafeSysctls")},
		"no-plugin-slow-clock": {
			roots: "pod_sandbox_failed", also: "node_clock_skewed", says: words("install that plugin", "node-2 is 15 minutes slow"),
		},
	}
	paths := realSnapshotPaths(t)
	if len(paths) != len(cases) {
		t.Fatalf("there are %d snapshots for %d cases", len(paths), len(cases))
	}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".json")
		t.Run(name, func(t *testing.T) { cases[name].verify(t, evaluateRealSnapshot(t, path)) })
	}
}

func realSnapshotPaths(t *testing.T) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/real/*.json")
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

func evaluateRealSnapshot(t *testing.T, path string) check.Result {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	s, err := snapshot.Decode("preflight/v1", data)
	if err != nil {
		t.Fatal(err)
	}
	namespaces := []string{st.System}
	if strings.Contains(string(data), `"namespace":"apps"`) {
		namespaces = append(namespaces, "apps")
	}
	return evaluate(s, inNamespaces(namespaces...))
}

var realNodeScenarios = slices.Concat(clockScenarios, rejectionScenarios, evictionScenarios, startScenarios, lossScenarios)

func clockOff(offset time.Duration) change {
	return saved(input.NodeClocks, "", input.Known(input.ClockOffsets{"node-1": offset, "node-2": offset, "node-3": offset}))
}

// kubeletWarns adds a pod that is being created, with an event of its kubelet.
func kubeletWarns(ago time.Duration, reason, message string) change {
	return func(c *st.Cluster) {
		pod := c.Add("Deployment", st.System, "web", 1).Set(st.Creating).Pods[0]
		c.Warn("Pod", pod, ago, reason, message).Source = corev1.EventSource{Component: "kubelet", Host: pod.Spec.NodeName}
	}
}

var (
	oldSandboxFailure = kubeletWarns(15*time.Minute, "FailedCreatePodSandBox", `failed to find plugin "bridge" in path [/opt/cni/bin]`)
	shortCrashLoop    = webThat(betweenCrashes(9, 1, "Error", 15*time.Second, 95*time.Second))
)

var clockScenarios = []scenario{
	{
		name: "an event is old only by a slow clock", change: together(oldSandboxFailure, clockOff(-15*time.Minute)),
		roots: "pod_sandbox_failed", also: "node_clock_skewed", says: words("15 minutes slow"),
	},
	{
		name: "an event is old by a right clock", change: oldSandboxFailure, roots: "workload_not_ready?",
		spares: "node_clock_skewed pod_sandbox_failed",
	},
	{
		name: "a crash loop has run long only by a slow clock", change: together(shortCrashLoop, clockOff(-90*time.Second)),
		roots: "container_crashing", spares: "node_clock_skewed",
	},
	{
		name: "a slow clock refuses a certificate", roots: "node_clock_skewed", also: "container_crashing", says: words("time server"),
		change: together(webThat(st.Crashing(1, "Error")), clockOff(-2*time.Hour),
			logs("web", time.Minute, "error: tls: x509: certificate has expired or is not yet valid: current time is before")),
	},
	{
		name: "DNS pods seem older than their account by a slow clock", spares: "coredns_token_rejected",
		change: func(c *st.Cluster) {
			st.Find(c.ServiceAccounts, st.System, "coredns").CreationTimestamp = st.Ago(2 * time.Minute)
			c.DNS.Set(func(pod *corev1.Pod) {
				pod.CreationTimestamp, pod.Status.ContainerStatuses[0].State.Running.StartedAt = st.Ago(119*time.Second),
					st.Ago(150*time.Second)
			})
		},
	},
}

// rejected gives a Deployment of one replica failed pods, and then the pod that is its latest try.
func rejected(times int, ago time.Duration, reason string, latest st.State) change {
	return func(c *st.Cluster) {
		app := c.Add("Deployment", st.System, "web", 1).Set(latest)
		for i := range times {
			pod := app.Pods[0].DeepCopy()
			pod.Name, pod.CreationTimestamp = pod.Name+strings.Repeat("x", i+1), st.Ago(ago)
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: reason, Message: "Pod was rejected: no"}
			app.Pods = append(app.Pods, pod)
		}
	}
}

func justBound(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodPending} }

var rejectionScenarios = []scenario{
	{
		name: "pods keep being rejected", change: rejected(3, time.Second, "OutOfcpu", justBound), roots: "pod_rejected",
		says: words("OutOfcpu", "too little capacity"),
	},
	{
		name: "pods are rejected for a new reason", change: rejected(3, time.Second, "Novel", justBound), roots: "pod_rejected",
		says: words("Novel"),
	},
	{
		name: "one pod was rejected", change: rejected(1, time.Second, "OutOfcpu", justBound), roots: "workload_not_ready?",
		spares: "pod_rejected",
	},
	{
		name: "pods were rejected long ago", change: rejected(3, time.Hour, "NodeAffinity", justBound), roots: "workload_not_ready?",
		spares: "pod_rejected",
	},
	{
		name: "a pod was taken after rejections", change: rejected(3, time.Second, "OutOfcpu", st.Creating), roots: "workload_not_ready?",
		spares: "pod_rejected",
	},
}

// evicted gives a Deployment a ready pod of this age, after pods that each lived for a minute.
func evicted(times int, age time.Duration, message string) change {
	return func(c *st.Cluster) {
		app := c.Add("Deployment", st.System, "web", 1)
		app.Pods[0].CreationTimestamp = st.Ago(age)
		for i := 1; i <= times; i++ {
			pod := app.Pods[0].DeepCopy()
			pod.Name, pod.CreationTimestamp = pod.Name+strings.Repeat("x", i), st.Ago(age+time.Duration(i)*time.Minute)
			pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted", Message: message}
			app.Pods = append(app.Pods, pod)
		}
	}
}

const overEmptyDir = `Usage of EmptyDir volume "cache" exceeds the limit "1Gi". `

var evictionScenarios = []scenario{
	{
		name: "pods keep being evicted", change: evicted(2, time.Minute, overEmptyDir), roots: "pod_evicted",
		says: words("2 pods", `"cache"`),
	},
	{name: "a pod has outlived the evicted ones", change: evicted(2, 100*time.Second, overEmptyDir), also: "pod_evicted"},
	{name: "pods were evicted long ago", change: evicted(2, 2*time.Hour, overEmptyDir), spares: "pod_evicted"},
	{name: "one pod was evicted", change: evicted(1, time.Second, overEmptyDir), spares: "pod_evicted"},
	{
		name: "pods were evicted for a node's sake", change: evicted(3, time.Second, "The node was low on resource: memory. "),
		spares: "pod_evicted",
	},
}

func loses(lost int, steady bool) func(*input.ProbeResult) {
	return func(r *input.ProbeResult) { r.Loss = input.Loss{Sent: 48, Lost: lost, Steady: steady} }
}

func largeQueries(reply input.Reply) func(*input.ProbeResult) {
	return func(r *input.ProbeResult) {
		for i, q := range r.Queries {
			if q.Server.Kind == "Pod" && q.Protocol == tcp {
				r.Queries[i].Large = reply
			}
		}
	}
}

var lossScenarios = []scenario{
	{
		name: "steady loss beside a DNS pod", on: twoGroups, with: withProbe, roots: "service_network_broken",
		says:   words("24 of 48", "br_netfilter"),
		change: func(c *st.Cluster) { probed(c, nodeGroup("a"), c.DNS.Pods[0].Spec.NodeName, loses(24, true)) },
	},
	{
		name: "steady loss takes every try of the resolver", on: twoGroups, with: withProbe, roots: "service_network_broken",
		says: words("24 of 48", "br_netfilter"), omits: words("answered only some"),
		change: func(c *st.Cluster) {
			probed(c, nodeGroup("a"), c.DNS.Pods[0].Spec.NodeName, lose(udp, ""), loses(24, true))
		},
	},
	{
		name: "steady loss takes every try of the Service", on: twoGroups, with: withProbe, roots: "service_network_broken",
		says: words("24 of 48", "br_netfilter"), omits: words("does not work"),
		change: func(c *st.Cluster) {
			probed(c, nodeGroup("a"), c.DNS.Pods[0].Spec.NodeName, lose(tcp, "Service"), loses(24, true))
		},
	},
	{
		name: "steady loss on a node with no DNS pod", on: twoGroups, with: withProbe, change: fromB(loses(24, true)),
		roots: "pod_network_blocked", says: words("conntrack"), omits: words("br_netfilter"),
	},
	{name: "a passing loss", on: twoGroups, with: withProbe, change: fromB(loses(3, false)), spares: networkCodes},
	{
		name: "full-sized packets are lost", on: twoGroups, with: withProbe, change: fromB(largeQueries(input.NoReply)),
		roots: "pod_network_blocked", says: words("MTU"), omits: words("Full-sized packets reach"),
	},
	{
		name: "full-sized packets arrive", on: twoGroups, with: withProbe, change: fromB(largeQueries(input.Resolved)),
		spares: networkCodes, says: words("Full-sized packets reach"),
	},
}

var startScenarios = []scenario{
	{
		name: "a container never ran", roots: "container_crashing", says: words("cannot start", "no program serve"),
		omits: words("--previous"),
		change: webThat(func(pod *corev1.Pod) {
			st.Crashing(128, "StartError")(pod)
			model.Statuses(pod)[0].LastTerminationState.Terminated.Message = `exec: "serve": executable file not found in $PATH`
		}),
	},
	{
		name: "the kubelet has yet to watch a ConfigMap", roots: "workload_not_ready?", spares: "pod_config_missing",
		omits: words("not registered"),
		change: kubeletWarns(time.Second, "FailedMount",
			`MountVolume.SetUp failed for volume "config" : object "kube-system"/"web" not registered`),
	},
}
