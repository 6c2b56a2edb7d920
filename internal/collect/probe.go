package collect

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/redact"
	"terraform-provider-preflight/internal/snapshot"
)

// probeTimeout bounds a single question to the API server or to AWS.
const probeTimeout = 10 * time.Second

// A probe is one question. Its answer is reused until its inputs change.
type probe struct {
	id, inputs string
	aws        bool
	run        func(context.Context) reading
}

// A reading is a probe's answer.
type reading struct {
	// apply puts the answer into the snapshot that is being assembled.
	apply  func(*assembly)
	source snapshot.Source
	// unsettled answers are asked for again during a wait: no watch would tell of
	// their change. They rest at least this long first.
	unsettled bool
	rest      time.Duration
	// final answers are not asked for again even by a fresh read.
	final bool
	// feed is set for a list that a watch can keep current.
	feed *feed
}

// sourceOf classifies the error of a Kubernetes request.
func sourceOf(err error, permission string) snapshot.Source {
	switch {
	case err == nil:
		return snapshot.Read
	case apierrors.IsForbidden(err):
		return snapshot.Source{State: snapshot.Forbidden, Detail: permission}
	}
	return snapshot.Source{State: snapshot.Failed, Detail: permission + ": " + redact.Text(err.Error())}
}

// awsSourceOf classifies the error of an AWS call.
func awsSourceOf(err error, action string) snapshot.Source {
	switch {
	case err == nil:
		return snapshot.Read
	case cluster.Denied(err):
		return snapshot.Source{State: snapshot.Forbidden, Detail: action}
	}
	return snapshot.Source{State: snapshot.Failed, Detail: action + ": " + redact.Text(cluster.Brief(err))}
}

// listProbe reads a kind in one namespace, or everywhere.
func listProbe(api *cluster.API, k *kind, namespace string) probe {
	return probe{id: "list " + k.path(namespace), run: func(ctx context.Context) reading {
		f := &feed{api: api, kind: k, namespace: namespace}
		if k == events {
			f.options = metav1.ListOptions{FieldSelector: "type=Warning"}
		}
		r := readFeed(ctx, f)
		r.apply = func(a *assembly) {
			k.cover(a.snapshot, namespace, r.source)
			for _, object := range f.sorted() {
				k.add(a.snapshot, object)
			}
		}
		return r
	}}
}

func readFeed(ctx context.Context, f *feed) reading {
	err := f.list(ctx)
	switch {
	case err == nil:
		return reading{source: snapshot.Read, feed: f}
	case apierrors.IsNotFound(err):
		// A kind that the server does not have has no objects, so far.
		f.objects = nil
		return reading{source: snapshot.Read, unsettled: true}
	}
	f.objects = nil
	return reading{source: sourceOf(err, f.kind.permission("list", f.namespace)), unsettled: true}
}
