package snapshot_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"terraform-provider-preflight/internal/snapshot"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

func TestWorkloads(t *testing.T) {
	rolling := func(a *st.App) { a.Roll(st.Creating) }
	halfUpdated := func(a *st.App) { a.Pods, a.OldPods = a.Pods[1:], a.Pods[:1] }
	for name, c := range map[string]struct {
		kind string
		app  func(*st.App)
		edit func(*snapshot.Snapshot)
		want string
	}{
		"Deployment":        {kind: "Deployment", want: "Deployment 2/2 pods 2+0 rolled out serving"},
		"rolling":           {kind: "Deployment", app: rolling, want: "Deployment 2/2 pods 2+2 serving"},
		"no ReplicaSets":    {kind: "Deployment", edit: withoutReplicaSets, want: "Deployment 2/2 pods 2+0 rolled out serving"},
		"scaled up":         {kind: "Deployment", app: func(a *st.App) { a.Replicas, a.MaxUnavailable = 3, 1 }, want: "Deployment 2/3 pods 2+0 rolled out serving"},
		"short, and new":    {kind: "Deployment", app: func(a *st.App) { a.Replicas, a.Young = 3, true }, want: "Deployment 2/3 pods 2+0"},
		"change not seen":   {kind: "Deployment", app: func(a *st.App) { a.Generation = 2 }, want: "Deployment 2/2 pods 0+2 serving"},
		"no Deployment":     {kind: "Deployment", edit: func(s *snapshot.Snapshot) { s.Deployments.Items, s.ReplicaSets.Items = nil, s.ReplicaSets.Items[1:] }, want: "ReplicaSet 2/2 pods 2+0 rolled out serving"},
		"StatefulSet":       {kind: "StatefulSet", app: halfUpdated, want: "StatefulSet 2/2 pods 2+0 serving"},
		"with a partition":  {kind: "StatefulSet", app: halfUpdated, edit: partition, want: "StatefulSet 2/2 pods 2+0 rolled out serving"},
		"DaemonSet":         {kind: "DaemonSet", app: halfUpdated, want: "DaemonSet 2/2 pods 2+0 serving"},
		"updated on delete": {kind: "DaemonSet", app: halfUpdated, edit: func(s *snapshot.Snapshot) { s.DaemonSets.Items[0].Spec.UpdateStrategy.Type = "OnDelete" }, want: "DaemonSet 2/2 pods 2+0 rolled out serving"},
		"suspended Job":     {kind: "Job", app: func(a *st.App) { a.Pods = nil }, edit: func(s *snapshot.Snapshot) { s.Jobs.Items[0].Spec.Suspend = ptr.To(true) }, want: "Job 0/0 pods 0+0 rolled out"},
		"static pods":       {kind: "Node", app: func(a *st.App) { st.Ended(corev1.PodFailed, "Evicted")(a.Pods[1]) }, want: "Pod 1/1 pods 1+0 rolled out serving"},
	} {
		cluster := st.Empty()
		if app := cluster.Add(c.kind, st.System, "web", 2); c.app != nil {
			c.app(app)
		}
		s := cluster.Build()
		if c.edit != nil {
			c.edit(s)
		}
		got := ""
		for _, w := range snapshot.NewView(s, snapshot.Scope{}).Workloads {
			got += fmt.Sprintf("%s %d/%d pods %d+%d", w.Kind, w.Available, w.Desired, len(w.Pods), len(w.OldPods))
			if w.RolledOut {
				got += " rolled out"
			}
			if w.Serving {
				got += " serving"
			}
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func withoutReplicaSets(s *snapshot.Snapshot) {
	s.ReplicaSets.Items = nil
	for _, pod := range s.Pods.Items {
		pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey] = "rev2"
	}
}

func partition(s *snapshot.Snapshot) {
	s.StatefulSets.Items[0].Spec.UpdateStrategy.RollingUpdate = &appsv1.RollingUpdateStatefulSetStrategy{Partition: ptr.To[int32](1)}
}

func TestFindDNS(t *testing.T) {
	const usual = "kube-dns, Deployment kube-system/coredns, cluster.local"
	for name, c := range map[string]struct {
		on     func() *st.Cluster
		change func(*st.Cluster)
		wanted snapshot.Ref
		want   string
	}{
		"kubeadm":   {want: usual},
		"OpenShift": {on: st.OpenShift, want: "dns-default, DaemonSet openshift-dns/dns-default, cluster.local"},
		"somebody's own DNS server": {
			change: func(c *st.Cluster) {
				c.Add("Deployment", st.System, "bind", 1).Expose("bind", 53, intstr.FromInt32(53))
			}, want: usual,
		},
		"kube-dns left at zero": {
			change: func(c *st.Cluster) {
				c.Add("Deployment", st.System, "a-kube-dns", 0).Template.Labels = c.DNS.Template.Labels
			}, want: usual,
		},
		"a Corefile under another key": {
			change: func(c *st.Cluster) {
				c.ConfigMaps.Items[0].Data = map[string]string{"Corefile": st.Corefile, "Corefile-v2": ". {\nkubernetes corp.internal\n}"}
				c.DNS.Template.Spec.Volumes[0].ConfigMap.Items = []corev1.KeyToPath{{Key: "Corefile-v2", Path: "Corefile"}}
			},
			want: "kube-dns, Deployment kube-system/coredns, corp.internal",
		},
		"mounted by subPath": {
			change: func(c *st.Cluster) {
				c.DNS.Template.Spec.Containers[0].VolumeMounts[0] = corev1.VolumeMount{Name: "config", MountPath: "/etc/coredns/Corefile", SubPath: "Corefile"}
			},
			want: usual,
		},
		"named by the user": {
			change: func(c *st.Cluster) {
				c.AddCoreDNS("DaemonSet", "dns", "resolver", "resolver", "coredns/coredns:1.12.0")
			}, wanted: snapshot.Ref{Namespace: "dns", Name: "resolver"},
			want: "resolver, DaemonSet dns/resolver, cluster.local",
		},
	} {
		cluster := st.Kubeadm()
		if c.on != nil {
			cluster = c.on()
		}
		if c.change != nil {
			c.change(cluster)
		}
		d := snapshot.NewView(cluster.Build(), snapshot.Scope{DNSWorkload: c.wanted}).DNS
		if d.Service == nil || d.Workload == nil || d.Corefile == nil {
			t.Errorf("%s: found only %+v", name, d)
		} else if got := fmt.Sprintf("%s, %s, %s", d.Service.Name, d.Workload, d.Corefile.Domain()); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestRolesStandInForReviews(t *testing.T) {
	account := snapshot.Ref{Kind: "ServiceAccount", Namespace: "shop", Name: "api"}
	rule := func(resource string, names ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{resource}, Verbs: []string{"get"}, ResourceNames: names}
	}
	c := st.Empty()
	c.Grant("own", account, rule("pods"), rule("secrets", "one"))
	c.Grant("other", snapshot.Ref{Namespace: "bank", Name: "api"}, rule("*"))
	c.Grant("by-group", account, rule("nodes"))
	c.ClusterBindings.Items[2].Subjects = []rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:serviceaccounts:shop"}}
	c.Grant("by-user", account, rule("events"))
	c.ClusterBindings.Items[3].Subjects = []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: "system:serviceaccount:shop:api"}}
	c.Roles.Items = []*rbacv1.Role{{ObjectMeta: st.Meta("shop", "local"), Rules: []rbacv1.PolicyRule{rule("configmaps")}}}
	c.RoleBindings.Items = []*rbacv1.RoleBinding{{
		ObjectMeta: st.Meta("shop", "local"), RoleRef: rbacv1.RoleRef{Kind: "Role", Name: "local"}, Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: "api"}},
	}}
	get := func(resource, namespace string) snapshot.Access {
		return snapshot.Access{ServiceAccount: account, Verb: "get", Resource: resource, Namespace: namespace}
	}
	for access, want := range map[snapshot.Access]bool{
		get("pods", ""): true, get("pods", "bank"): true, get("nodes", ""): true, get("events", ""): true, get("configmaps", "shop"): true,
		get("pods/log", ""): false, get("secrets", ""): false, get("configmaps", "bank"): false, get("configmaps", ""): false,
	} {
		if got := c.Allowed(access); got != snapshot.Known(want) {
			t.Errorf("%s: got %+v, want %t", access, got, want)
		}
	}

	c.Access.Set(get("pods", "").String(), snapshot.Known(false))
	c.RoleBindings = snapshot.List[rbacv1.RoleBinding]{}
	if c.Allowed(get("pods", "")).Value {
		t.Error("the roles outrank a review")
	}
	if c.Allowed(get("configmaps", "shop")).OK() || c.Allowed(snapshot.Access{Verb: "get", Resource: "pods"}).OK() {
		t.Error("there is an answer that the roles in sight cannot give")
	}
}

func TestListSources(t *testing.T) {
	var live, files snapshot.List[corev1.Pod]
	live.Cover(snapshot.Everywhere, st.Forbidden("list pods"))
	live.Cover("shop", snapshot.Read)
	files.Cover(snapshot.AsFound, snapshot.Read)
	files.Cover("team-a", snapshot.Read)
	got := []snapshot.State{live.In("shop").State, live.In("bank").State, live.In("sho*").State, files.In("team-*").State, files.In("team-b").State, files.In("shop-*").State}
	want := []snapshot.State{snapshot.Loaded, snapshot.Forbidden, snapshot.Forbidden, snapshot.Loaded, snapshot.NotCollected, snapshot.NotCollected}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNextTryDoublesPastAttemptsThatLeftNoEvent(t *testing.T) {
	stall := snapshot.Stall{Controller: &snapshot.Controller{Ref: snapshot.Ref{Kind: "ReplicaSet"}}, First: st.Now, Last: st.Now.Add(100 * time.Second)}
	for now, want := range map[int]int{101: 200, 250: 400, 1601: 2600} {
		if got := stall.NextTry(st.Now.Add(time.Duration(now) * time.Second)).Sub(st.Now).Round(time.Second); got != time.Duration(want)*time.Second {
			t.Errorf("at %d s: got %s, want %d s", now, got, want)
		}
	}
}

func TestFile(t *testing.T) {
	c := st.EKS()
	c.EKS.Addon.Value = &snapshot.Addon{Configuration: "hunter2"}
	var file bytes.Buffer
	if err := c.Build().Encode(&file); err != nil || !strings.HasPrefix(file.String(), `{"apiVersion":"preflight/v1","kind":"Snapshot",`) || strings.Contains(file.String(), "hunter2") {
		t.Errorf("%v: %.200s", err, file.String())
	}
	for _, bad := range []struct{ version, text, want string }{
		{"preflight/v2", "{}", "or a later one"},
		{"preflight/v1", `{"pods":{"items":[null]}}`, "item 0 of a list is null"},
		{"preflight/v1", `{"time":3}`, "read the snapshot"},
	} {
		if _, err := snapshot.Decode(bad.version, []byte(bad.text)); err == nil || !strings.Contains(err.Error(), bad.want) {
			t.Errorf("%+v: got %v", bad, err)
		}
	}
}
