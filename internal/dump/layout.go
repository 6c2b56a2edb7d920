package dump

import (
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// An entry is a file, with what its path says about it.
type entry struct {
	name string
	// member is set in a folder or an archive, where a file need not be about Kubernetes.
	member bool
	// history is set for one that does not show the cluster as it was when the dump was taken.
	history bool
	// layers counts the archives and compressions around it.
	layers int

	// holds is the type of the objects that a tool keeps at this path, if any,
	// and list is set if they are all those of the namespace, or of the cluster.
	holds     metav1.TypeMeta
	list      bool
	namespace string
	// log is set if the file is one container's log.
	log *logSource
}

func (e entry) fail(err error) *fileError {
	failure := &fileError{file: e.name, err: explainEOF(err), noObjectLost: e.log != nil}
	if e.holds.Kind != "" {
		failure.kinds = []metav1.TypeMeta{e.holds}
	}
	return failure
}

// pathPattern matches the end of a whole path, since the folder that is given
// may be inside a dump. Each <name> is a group that stays within a segment.
func pathPattern(pattern string) *regexp.Regexp {
	groups := regexp.MustCompile(`<(\w+)>`).ReplaceAllString(pattern, `(?P<$1>[^/]+?)`)
	return regexp.MustCompile(`(?:^|/)` + strings.ReplaceAll(groups, "(previous)", "(?P<previous>previous)") + `(?:\.gz)?$`)
}

const listExtension = `\.(?:json|ya?ml)`

var (
	logPaths = []*regexp.Regexp{
		pathPattern(`namespaces/<namespace>/pods/<pod>/<container>/(?:[^/]+/)?logs/(?:current|(previous))\.log`), // must-gather
		pathPattern(`config/pod/<namespace>/logs/<pod>/<container>_(?:current|(previous))\.log`),                 // Insights
		pathPattern(`cluster-resources/pods/logs/<namespace>/<pod>/<container>(?:-(previous))?\.log`),            // troubleshoot
		pathPattern(`podlogs/<namespace>/<pod>/logs/<container>(?:-(previous))?\.txt`),                           // sonobuoy
	}
	listPaths = []*regexp.Regexp{
		pathPattern(`cluster-resources/<resource>/<namespace>` + listExtension), // troubleshoot
		pathPattern(`resources/ns/<namespace>/(?:[^/]+_)?<resource>\.json`),     // sonobuoy
		pathPattern(`resources/(?:cluster|non-ns)/(?:[^/]+_)?<resource>\.json`), // sonobuoy
		pathPattern(`namespaces/<namespace>/[^/]+/<resource>` + listExtension),  // must-gather
		pathPattern(`(?:cluster-resources/)?<resource>` + listExtension),        // any, in a folder that need not be a namespace
	}
	// objectPaths are those of Insights, whose older archives have no extensions.
	objectPaths = []*regexp.Regexp{pathPattern(`config/<resource>/[^/]+`), pathPattern(`config/<resource>/[^/]+/[^/]+\.json`)}

	insightsVersion = pathPattern(`config/version(?:\.json)?`)
	mustGatherStart = pathPattern(`timestamp`)
	// history is what a must-gather holds of other times: gigabytes of audit events,
	// Insights archives whose pods may be long gone, and the record of its own pods.
	history = pathPattern(`(?:(?:audit_logs|insights-data)/.*|nodes/debug)`)

	// clusterInfoLists are the files that cluster-info dump writes for each namespace.
	clusterInfoLists = []string{"daemonsets", "deployments", "events", "pods", "replicasets", "services"}
	insightsFolders  = []string{"node", "pod", "clusteroperator"}
)

// A pathMatch gives the groups of a pathPattern by name.
type pathMatch struct {
	pattern *regexp.Regexp
	groups  []string
}

func (m pathMatch) group(name string) string {
	if i := m.pattern.SubexpIndex(name); i >= 0 {
		return m.groups[i]
	}
	return ""
}

func matchPath(patterns []*regexp.Regexp, name string) (pathMatch, bool) {
	for _, pattern := range patterns {
		if groups := pattern.FindStringSubmatch(name); groups != nil {
			return pathMatch{pattern, groups}, true
		}
	}
	return pathMatch{}, false
}

func newEntry(name string) entry {
	e, whole := entry{name: name}, filepath.ToSlash(name)
	if m, ok := matchPath(objectPaths, whole); ok && slices.Contains(insightsFolders, m.group("resource")) {
		e.holds = typeOfResource(m.group("resource"))
	} else if insightsVersion.MatchString(whole) {
		e.holds = typeOfResource("clusterversions")
	} else if m, ok := matchPath(listPaths, whole); ok {
		e.holds, e.namespace = typeOfResource(m.group("resource")), m.group("namespace")
		e.list = e.holds.Kind != ""
	}
	if !e.list {
		e.namespace = ""
	}
	return e
}

// newMember is newEntry for a file whose path within a folder or an archive is inner, with forward slashes.
func newMember(name, inner string) entry {
	e := newEntry(name)
	if m, ok := matchPath(logPaths, filepath.ToSlash(name)); ok {
		e = entry{name: name, log: &logSource{m.group("namespace"), m.group("pod"), m.group("container"), m.group("previous") != ""}}
	}
	stem, _, _ := strings.Cut(path.Base(inner), ".")
	if parent := path.Dir(inner); e.list && e.namespace == "" && parent != "." && slices.Contains(clusterInfoLists, stem) {
		e.namespace = path.Base(parent)
	}
	e.member, e.history = true, history.MatchString(inner)
	return e
}

// collectorRecord is true of the file in which a troubleshoot collector describes the pod that it ran.
func (e entry) collectorRecord() bool {
	return e.member && e.holds.Kind == "" && filepath.Base(e.name) == filepath.Base(filepath.Dir(e.name))+".json" &&
		filepath.Base(filepath.Dir(filepath.Dir(e.name))) != "pods"
}

// toolData is true of what git, Terraform and macOS keep beside a user's files.
func toolData(name string) bool {
	return name == ".git" || name == ".terraform" || strings.HasPrefix(name, "._")
}
