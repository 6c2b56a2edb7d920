package collect

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/dump"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
	"terraform-provider-preflight/internal/snapshot"
)

// FromPath reads a snapshot file, or makes a snapshot of the objects in a file, a folder or,
// for "-", stdin. Files are read only once, so the wait_for blocks must be known beforehand.
func FromPath(ctx context.Context, path string, stdin io.Reader, waitFor []condition.Spec) (*snapshot.Snapshot, error) {
	f := &files{
		Snapshot: snapshot.New(), waitFor: waitFor, waited: map[condition.Spec]map[model.Ref]metav1.Object{},
		definitions: map[condition.Spec]condition.Definition{}, objects: dumpedObjects{},
		listed: sets.New[*input.Kind](), namespaces: sets.New[string](), groupVersions: sets.New[string](),
		path: path, logs: map[containerLog]parsedLog{}, unread: map[string]snapshot.UnreadFile{},
	}
	visitor := dump.Visitor{Object: f.object, List: f.list, Log: f.log, Started: f.start, Damage: f.damage}
	if err := dump.ReadPath(path, stdin, visitor); err != nil {
		return nil, err
	}
	switch {
	case f.snapshots > 1:
		return nil, fmt.Errorf("%s holds a second snapshot: give one at a time", path)
	case f.saved != nil && len(f.groupVersions) > 0:
		return nil, fmt.Errorf("%s holds both a snapshot and other objects: give one or the other", path)
	case f.saved != nil && len(f.unread) > 0:
		return nil, fmt.Errorf("%s holds both a snapshot and %s, which cannot be read: give the snapshot alone",
			path, f.unreadFiles()[0].Name)
	case f.saved != nil:
		return f.saved, nil
	}
	for spec, objects := range f.waited {
		// Files may hold only some of a kind's objects, so they never show that one is gone.
		if spec.Absent && len(objects) == 0 {
			continue
		}
		request := input.WaitFor.For(input.WaitRequest{Spec: spec, Definition: f.definitions[spec]})
		f.Save(input.WaitFor, request.Name(), request.Summarize(ctx, input.Read, slices.Collect(maps.Values(objects))))
	}
	f.saveObjects()
	f.inferSources()
	f.Time, f.Dump = f.dumpTime(), &snapshot.Dump{Unread: f.unreadFiles()}
	f.saveLogs()
	return f.Snapshot, ctx.Err()
}

// files gathers what a dump holds, in whatever order it comes.
type files struct {
	*snapshot.Snapshot
	path string
	// saved is a snapshot file among them.
	saved     *snapshot.Snapshot
	snapshots int

	waitFor []condition.Spec
	waited  map[condition.Spec]map[model.Ref]metav1.Object
	// definitions are of the waited kinds whose CRD is in the files.
	definitions map[condition.Spec]condition.Definition

	objects dumpedObjects

	listed sets.Set[*input.Kind]
	// namespaces are those whose workloads were dumped.
	namespaces, groupVersions sets.Set[string]

	logs map[containerLog]parsedLog
	// started is when the dump says that it began, if it does.
	started time.Time
	unread  map[string]snapshot.UnreadFile
}

// groupOf gives the group that serves a kind today. What moved out of extensions kept the fields that rules read.
func groupOf(apiVersion, kind string) string {
	group := schema.FromAPIVersionAndKind(apiVersion, kind).Group
	if group != "extensions" {
		return group
	}
	switch strings.ToLower(kind) {
	case "deployment", "daemonset", "replicaset":
		return "apps"
	case "job":
		return "batch"
	case "networkpolicy", "ingress":
		return "networking.k8s.io"
	}
	return group
}

func kindOf(apiVersion, name string) *input.Kind {
	if model.IsEvent(apiVersion, name) {
		return input.Events.Kind
	}
	group := groupOf(apiVersion, name)
	for _, kind := range input.Kinds() {
		if kind.Group == group && strings.EqualFold(kind.Kind, name) {
			return kind
		}
	}
	return nil
}

func waitsFor(spec condition.Spec, apiVersion, kind string) bool {
	return groupOf(spec.APIVersion, kind) == groupOf(apiVersion, kind) && strings.EqualFold(spec.Kind, kind)
}

func (f *files) list(apiVersion, name, namespace string) {
	f.groupVersions.Insert(apiVersion)
	for _, spec := range f.waitFor {
		if waitsFor(spec, apiVersion, name) && f.waited[spec] == nil {
			f.waited[spec] = map[model.Ref]metav1.Object{}
		}
	}
	kind := kindOf(apiVersion, name)
	if kind != nil {
		f.listed.Insert(kind)
	}
	if namespace != "" && (kind == input.Pods.Kind || kind == input.Jobs.Kind || groupOf(apiVersion, name) == "apps") {
		f.namespaces.Insert(namespace)
	}
}

func (f *files) object(o dump.Object) (err error) {
	if snapshot.IsFile(o.APIVersion, o.Kind) {
		f.snapshots++
		f.saved, err = snapshot.Decode(o.APIVersion, o.JSON)
		return err
	}
	kind := kindOf(o.APIVersion, o.Kind)
	if o.Member && isManifest(kind, o.JSON) {
		f.note(snapshot.UnreadFile{Name: o.File, Why: "it holds a manifest, with no status and no sign of having been in a cluster"})
		return nil
	}
	f.list(o.APIVersion, o.Kind, "")
	f.objects.add(o)
	if err := f.keepWaited(o); err != nil || kind == nil {
		return err
	}
	object, err := decodeFromBundle(kind, o)
	if err != nil {
		return err
	}
	if kind == input.CRDs.Kind {
		f.keepDefinition(o)
	}
	f.list(o.APIVersion, o.Kind, object.GetNamespace())
	if event, ok := object.(*corev1.Event); ok && event.Type == corev1.EventTypeNormal {
		if isRoutine(event) {
			return nil
		}
		kind = input.NormalEvents.Kind
	}
	if !kind.Namespaced {
		object.SetNamespace("")
	}
	switch held := f.Object(kind, object.GetNamespace(), object.GetName()); {
	case held != nil && model.Revision(held.GetResourceVersion()) > model.Revision(object.GetResourceVersion()):
	case o.Deleted:
		f.Delete(kind, model.RefOf("", object))
	default:
		kind.Trim(object)
		f.Put(kind, object)
	}
	return nil
}

func (f *files) keepWaited(o dump.Object) error {
	for spec, objects := range f.waited {
		if !waitsFor(spec, o.APIVersion, o.Kind) {
			continue
		}
		object := &unstructured.Unstructured{}
		if err := input.CheckSize(o.JSON); err != nil {
			return err
		}
		if err := object.UnmarshalJSON(o.JSON); err != nil {
			return fmt.Errorf("not a valid %s: %w", o.Kind, err)
		}
		if ref := model.RefOf("", object); o.Deleted || !spec.Selects(object) {
			delete(objects, ref)
		} else {
			objects[ref] = object
		}
	}
	return nil
}

// keepDefinition passes over a CRD whose schema cannot be read, since the objects can be judged without it.
func (f *files) keepDefinition(o dump.Object) {
	var crd condition.CRD
	if !slices.ContainsFunc(f.waitFor, condition.Spec.ReadsSigns) || json.Unmarshal(o.JSON, &crd) != nil {
		return
	}
	for _, spec := range f.waitFor {
		kind := schema.FromAPIVersionAndKind(spec.APIVersion, spec.Kind)
		if kind.Group == crd.Spec.Group && strings.EqualFold(kind.Kind, crd.Spec.Names.Kind) {
			f.definitions[spec] = crd.Definition(kind.Version)
		}
	}
}
