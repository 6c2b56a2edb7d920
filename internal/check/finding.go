package check

import (
	"slices"
	"time"

	"terraform-provider-preflight/internal/model"
)

// Severity says whether a finding blocks. Only errors do.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
	Info    Severity = "info"
)

// ErrorIf returns Error for a finding that blocks, and otherwise Warning.
func ErrorIf(blocking bool) Severity {
	if blocking {
		return Error
	}
	return Warning
}

// Finding is one thing that is wrong. Its text may quote the cluster, and must
// go through the report package before it is shown.
type Finding struct {
	Code Code
	// Severity defaults to a warning, which becomes an error if it explains one.
	Severity Severity
	Object   model.Ref
	Summary  string
	Evidence []string
	Remedy   string
	// Snippet is the lines of a configuration that the Remedy says to add.
	Snippet []string
	// NeedsAction is false for what may clear by itself.
	NeedsAction bool

	// Aspect is the part of the Object that fails. It defaults to the code's.
	Aspect Aspect
	// WaitsOn is what the evidence shows the Object to be waiting on. The finding's causes are looked for along the
	// edges that start there. It may hold the finding's own vertex.
	WaitsOn []Dependency
	// NotACause is set when no other finding can follow from this one, as with a policy that is not enforced.
	NotACause bool
	// Members are the objects that it stands for, when it merges several.
	Members []model.Ref
	// Check is the one whose outcome it decides. It defaults to its code's.
	Check Name
	// Requested findings are kept whichever checks were selected.
	Requested bool
	// Unreadable findings say that the cluster cannot be read, not that it is broken.
	// AwaitsAccess is set if a new access entry would end that once it takes effect.
	Unreadable, AwaitsAccess bool
	// Inconclusive findings say that a test could not be made. As errors they make their check unknown, not failed.
	Inconclusive bool
	// Overrides makes its words win over those of another finding with its code and object.
	Overrides bool
	// Separate keeps it apart from the others with its code and object.
	Separate bool
	// Fold makes one finding of those that have the same, and that are alike in code, severity and causes.
	Fold Fold

	// The engine sets the rest.

	// PendingRemediation is the What of a Remediation that fits it.
	PendingRemediation string
	// Ignored is set when ignore made a warning of it, or of all its causes.
	Ignored bool
	// Causes are the findings that directly explain it.
	Causes []*Finding

	// supporting findings are kept only as the causes of others.
	supporting bool
	promotion  Promotion
	// vertices are where the finding stands in the dependency graph.
	vertices        []Dependency
	effects         []*Finding
	position, depth int
}

// Fold is a cause that many workloads may have. The zero value never folds.
type Fold struct {
	// Summary says it without naming a workload.
	Summary string
	// Detail tells apart causes that have the same Summary.
	Detail string
	// Objects is what to call the objects, if they are not workloads. Each is then named without its kind.
	Objects string
}

// RootCause reports whether f is an error that no other explains.
func (f *Finding) RootCause() bool {
	return f.Severity == Error && !slices.ContainsFunc(f.Causes, func(c *Finding) bool { return c.Severity == Error })
}

// Key identifies the finding from one evaluation to the next.
func (f *Finding) Key() string { return string(f.Code) + " " + f.Object.String() }

// Status is the verdict on a cluster.
type Status string

// The statuses. Only Healthy opens a gate.
const (
	Healthy   Status = "healthy"
	Unhealthy Status = "unhealthy"
	Unknown   Status = "unknown"
	Absent    Status = "absent"
)

// Outcome is the verdict of one check.
type Outcome string

// The outcomes. Skipped is a check that was not selected, does not apply, or has no input in a dump.
const (
	Passed    Outcome = "pass"
	Fail      Outcome = "fail"
	Skipped   Outcome = "skipped"
	Undecided Outcome = "unknown"
)

// Gap is an input that a check needed and did not get.
type Gap struct {
	Check Name
	Why   string
	// InProgress is set for a test that is running, such as a probe.
	InProgress bool
}

// Result is everything that the checks say of one snapshot.
type Result struct {
	Status   Status
	Outcomes map[Name]Outcome
	// Findings begin with the root causes.
	Findings []*Finding
	Gaps     []Gap
	// Coverage is nil unless the inputs are a dump.
	Coverage *Coverage
	// Proved says what traffic was seen to arrive, and from where. It may quote the cluster.
	Proved []string
	// NotProved says what was not tested, and why. It may quote the cluster.
	NotProved []string
	// Values are the outputs of the wait_for blocks that hold.
	Values map[string]string
	// Recheck is when time alone could change the verdict; zero for never.
	Recheck time.Time
}

// HealthySoFar reports whether the cluster is healthy, or will be if the tests in progress pass.
func (r Result) HealthySoFar() bool {
	if r.Status != Unknown {
		return r.Status == Healthy
	}
	return len(r.RootCauses()) == 0 && !slices.ContainsFunc(r.Gaps, func(gap Gap) bool { return !gap.InProgress })
}

// RootCauses returns the errors that nothing else explains.
func (r Result) RootCauses() []*Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f *Finding) bool { return !f.RootCause() })
}

// RootCodes returns the codes of the root causes, sorted, each once.
func (r Result) RootCodes() []string {
	codes := []string{}
	for _, f := range r.RootCauses() {
		codes = append(codes, string(f.Code))
	}
	slices.Sort(codes)
	return slices.Compact(codes)
}

// First returns the first finding with one of the codes, or nil.
func (r Result) First(codes ...Code) *Finding {
	i := slices.IndexFunc(r.Findings, func(f *Finding) bool { return slices.Contains(codes, f.Code) })
	if i >= 0 {
		return r.Findings[i]
	}
	return nil
}

// Undetermined is the result when the cluster could not be looked at at all.
func Undetermined(why string) Result {
	r := Result{Status: Unknown, Outcomes: map[Name]Outcome{}}
	for _, name := range Names {
		r.Outcomes[name] = Undecided
		r.Gaps = append(r.Gaps, Gap{Check: name, Why: why})
	}
	return r
}
