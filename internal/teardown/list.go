package teardown

import (
	"fmt"
	"slices"

	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/leftovers"
	"terraform-provider-preflight/internal/model"
)

// Entry is an object, or a thing in AWS. Its text may quote the cluster.
type Entry struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Note      string `json:"note"`
	// Command removes a thing in AWS that no controller will, and Doubt says why that is not confirmed to be the cluster's.
	Command string `json:"command"`
	Doubt   string `json:"not_confirmed"`
}

func entryOf(ref model.Ref, note string) Entry {
	return Entry{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, Note: note}
}

func (e Entry) ref() model.Ref { return model.Ref{Kind: e.Kind, Namespace: e.Namespace, Name: e.Name} }

func (e Entry) String() string {
	if e.Note == "" {
		return e.ref().String()
	}
	return fmt.Sprintf("%s (%s)", e.ref(), e.Note)
}

// List is what a teardown has yet to do, and what it leaves. Each part is in the order of the work.
type List struct {
	// Cluster is the EKS name, or else the address of the API server.
	Cluster string `json:"cluster"`
	// Gone is set if the cluster no longer exists, or another has its name.
	Gone bool `json:"gone"`
	// Suspend are the objects of Argo CD and Flux.
	Suspend []Entry `json:"suspend"`
	Delete  []Entry `json:"delete"`
	Stay    []Entry `json:"stay"`
	// AWS is what the cluster's controllers have made there.
	AWS       []Entry  `json:"aws"`
	NotProved []string `json:"not_proved"`
	// Incomplete is set if AWS denied a call, so that it may hold more.
	Incomplete bool `json:"incomplete"`
}

// Empty reports whether nothing is left to go.
func (l List) Empty() bool { return len(l.Delete)+len(l.AWS) == 0 }

func newList(cluster string) List {
	return List{Cluster: cluster, Suspend: []Entry{}, Delete: []Entry{}, Stay: []Entry{}, AWS: []Entry{}, NotProved: []string{}}
}

func (s step) entry() Entry {
	e := entryOf(s.ref(), s.note)
	switch {
	case s.deleting() && e.Note != "":
		e.Note += ", being deleted"
	case s.deleting():
		e.Note = "being deleted"
	}
	return e
}

func (l *List) addPlan(p *plan, steps []step) {
	for _, s := range steps {
		if s.stage <= suspending {
			l.Suspend = append(l.Suspend, s.entry())
		} else {
			l.Delete = append(l.Delete, s.entry())
		}
	}
	l.Stay = append(l.Stay, p.stays...)
	if slices.Contains(p.forbidden, volumes) {
		l.NotProved = append(l.NotProved, "which volumes stay, since listing persistentvolumes is forbidden.")
	}
}

// addFound leaves the commands out unless the things are stranded, since a controller should delete what it still has an object for.
func (l *List) addFound(found leftovers.Found, stranded bool) {
	for _, thing := range found.Leftovers {
		if !stranded {
			thing.Command = ""
		}
		l.AWS = append(l.AWS, Entry{Kind: string(thing.Kind), Name: thing.ID, Note: thing.Note, Command: thing.Command, Doubt: thing.Doubt})
	}
	l.Incomplete = len(found.Denied) > 0
	if l.Incomplete {
		l.NotProved = append(l.NotProved, fmt.Sprintf("that AWS holds nothing else, since it denies %s.", wording.List(found.Denied)))
	}
	if found.Untied > 0 {
		l.NotProved = append(l.NotProved, fmt.Sprintf("the owner of %s with this cluster's name in a controller's tag and no load "+
			"balancer, which an earlier cluster may have left. preflight teardown lists such groups once the cluster is gone.",
			wording.Count(found.Untied, "group")))
	}
}
