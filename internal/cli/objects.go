package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/model/condition"
)

// waitableKind is a kind that TYPE/NAME may name. The table is our own, since a wait may begin before the API server answers.
type waitableKind struct {
	apiVersion, kind, plural, short string
	namespaced                      bool
}

var waitableKinds = []waitableKind{
	{"apps/v1", "Deployment", "deployments", "deploy", true},
	{"apps/v1", "StatefulSet", "statefulsets", "sts", true},
	{"apps/v1", "DaemonSet", "daemonsets", "ds", true},
	{"batch/v1", "Job", "jobs", "job", true},
	{"v1", "Pod", "pods", "po", true},
	{"v1", "Service", "services", "svc", true},
	{"v1", "PersistentVolumeClaim", "persistentvolumeclaims", "pvc", true},
	{"v1", "ConfigMap", "configmaps", "cm", true},
	{"v1", "Secret", "secrets", "secret", true},
	{"v1", "ServiceAccount", "serviceaccounts", "sa", true},
	{"v1", "Namespace", "namespaces", "ns", false},
	{"v1", "Node", "nodes", "no", false},
	{"networking.k8s.io/v1", "Ingress", "ingresses", "ing", true},
	{"autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "hpa", true},
	{"apiextensions.k8s.io/v1", "CustomResourceDefinition", "customresourcedefinitions", "crd", false},
	{"apiregistration.k8s.io/v1", "APIService", "apiservices", "apiservice", false},
}

// is reports whether kubectl would take a type, such as deploy or deployments.apps, for this kind.
func (k waitableKind) is(name string) bool {
	name, group, _ := strings.Cut(strings.ToLower(name), ".")
	return slices.Contains([]string{strings.ToLower(k.kind), k.plural, k.short}, name) &&
		(group == "" || strings.HasPrefix(k.apiVersion, group+"/"))
}

// parseObjects reads kubectl's TYPE/NAME arguments. The objects are in the one namespace given, or else in defaultNamespace.
func parseObjects(args []string, wanted string, namespaces []string, defaultNamespace func() string) (specs []condition.Spec, err error) {
	wantedCondition, ok := strings.CutPrefix(wanted, "condition=")
	absent := wanted == "delete"
	if absent {
		wantedCondition = ""
	}
	if valid := absent || (ok && wantedCondition != ""); wanted != "" && (!valid || len(args) == 0) {
		return nil, errors.New("--for takes condition=TYPE or delete, and needs an object, " +
			"as in: wait deployment/web --for condition=Available")
	}
	for _, arg := range args {
		typeName, name, _ := strings.Cut(arg, "/")
		i := slices.IndexFunc(waitableKinds, func(k waitableKind) bool { return k.is(typeName) })
		switch {
		case name == "" || strings.Contains(name, "/"):
			return nil, fmt.Errorf("%q is not TYPE/NAME, such as deployment/web", arg)
		case i < 0:
			return nil, fmt.Errorf("%q is not a built-in type such as deployment or job: give its api_version, kind and name to --wait-for",
				typeName)
		}
		spec := condition.Spec{APIVersion: waitableKinds[i].apiVersion, Kind: waitableKinds[i].kind, Name: name, Condition: wantedCondition}
		spec.Absent = absent
		switch {
		case !waitableKinds[i].namespaced, slices.Equal(namespaces, []string{"*"}):
		case len(namespaces) == 0:
			spec.Namespace = defaultNamespace()
		case len(namespaces) > 1 || glob.IsPattern(namespaces[0]):
			return nil, fmt.Errorf("%s needs one namespace: give -n one name, or use --wait-for", arg)
		default:
			spec.Namespace = namespaces[0]
		}
		specs = append(specs, spec)
	}
	return specs, nil
}
