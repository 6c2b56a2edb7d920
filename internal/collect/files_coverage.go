package collect

import (
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-preflight/internal/snapshot"
)

// finish works out what the files cover, which they do not say themselves.
func (f *files) finish() *snapshot.Snapshot {
	s := &f.facts
	if f.feeds[endpointSlices] != nil {
		delete(f.feeds, endpoints)
	}
	for k, found := range f.feeds {
		// Every namespace has a ConfigMap and a default service account, so one
		// that shows none was not listed, whatever the files hold from others.
		if k != configMaps && k != serviceAccounts {
			f.cover(k)
		}
		for _, object := range found.sorted() {
			k.add(s, object)
			if k == configMaps || k == serviceAccounts && object.GetName() == "default" {
				k.cover(s, object.GetNamespace(), snapshot.Read)
			}
		}
	}
	f.coverTraceless()
	s.Time = lastActivity(s)
	// The source stays uncollected: a group that the files lack may still be served.
	s.API.GroupVersions.Value = f.servedGroups()
	if s.API.OpenShift() && snapshot.Find(s.ClusterRoles, "", "cluster-admin") == nil {
		// A must-gather holds only the roles that operators point to.
		s.ClusterRoles.Sources = nil
	}
	f.judgeWaits()
	return s
}

func (f *files) cover(k *kind) {
	if !k.namespaced {
		k.cover(&f.facts, snapshot.Everywhere, snapshot.Read)
		return
	}
	k.cover(&f.facts, snapshot.AsFound, snapshot.Read)
	for namespace := range f.namespaces {
		k.cover(&f.facts, namespace, snapshot.Read)
	}
}

// coverTraceless deals with kinds of which a cluster may simply have none, as
// kubectl then writes nothing. They count as read if nothing points to one.
func (f *files) coverTraceless() {
	s := &f.facts
	if f.feeds[pods] != nil && f.feeds[deployments] != nil {
		traced := map[string]bool{}
		for _, pod := range s.Pods.Items {
			if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
				traced[owner.Kind] = true
			}
		}
		for _, event := range s.Events.Items {
			traced[event.InvolvedObject.Kind] = true
		}
		for _, k := range []*kind{statefulSets, daemonSets, jobs} {
			if !traced[k.name] {
				f.cover(k)
			}
		}
	}
	// Each CRD's group has a local APIService.
	custom := slices.ContainsFunc(s.APIServices.Items, func(api *snapshot.Resource) bool {
		return api.Spec.Service == nil && strings.Count(api.Name, ".") > 1 && !strings.HasSuffix(api.Name, ".k8s.io")
	})
	if f.feeds[apiServices] != nil && !custom {
		f.cover(crds)
	}
}

func (f *files) servedGroups() []string {
	for _, api := range f.facts.APIServices.Items {
		if version, group, _ := strings.Cut(api.Name, "."); group != "" {
			f.groupVersions[group+"/"+version] = true
		}
	}
	for namespace := range f.namespaces {
		if strings.HasPrefix(namespace, "openshift-") {
			f.groupVersions["config.openshift.io/v1"] = true
		}
	}
	return slices.Sorted(maps.Keys(f.groupVersions))
}

func (f *files) judgeWaits() {
	for _, spec := range f.scope.WaitFor {
		var objects []*unstructured.Unstructured
		for _, object := range f.waited {
			if waitsFor(spec, object.GroupVersionKind().GroupKind()) && spec.Selects(object) {
				objects = append(objects, object)
			}
		}
		for gk := range f.present {
			if waitsFor(spec, gk) {
				f.facts.Waits.Set(spec.Key(), snapshot.Known(spec.Judge(objects)))
			}
		}
	}
}

// lastActivity stands in for the time of the dump. The clock would make one
// input give different answers on different days.
func lastActivity(s *snapshot.Snapshot) time.Time {
	var last time.Time
	note := func(t time.Time) {
		if t.After(last) {
			last = t
		}
	}
	for _, event := range s.Events.Items {
		note(snapshot.LastSeen(event))
	}
	for _, node := range s.Nodes.Items {
		for _, c := range node.Status.Conditions {
			note(c.LastHeartbeatTime.Time)
		}
	}
	for _, pod := range s.Pods.Items {
		note(pod.CreationTimestamp.Time)
		note(snapshot.PodCondition(pod, corev1.PodReady).LastTransitionTime.Time)
	}
	return last.UTC()
}
