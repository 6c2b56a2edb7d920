package teardown

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"terraform-provider-preflight/internal/model"
)

// addGitOps suspends all that applies objects to this cluster. Which of them made an object cannot always be told, and a parent
// would resume its child.
func (p *plan) addGitOps() {
	for _, o := range slices.Concat(p.objects[kustomizations], p.objects[helmReleases]) {
		suspended, _, _ := unstructured.NestedBool(o.Object, "spec", "suspend")
		if !suspended && !o.has("spec", "kubeConfig") {
			p.suspend(o, suspending, `{"suspend": true}`)
		}
	}
	var syncing []object
	for _, application := range p.objects[applications] {
		enabled, isSet, _ := unstructured.NestedBool(application.Object, "spec", "syncPolicy", "automated", "enabled")
		if application.has("spec", "syncPolicy", "automated") && (enabled || !isSet) && p.mayTargetThisCluster(application) {
			// Its annotation skip-reconcile would also keep Argo CD from ever removing its finalizer.
			p.suspend(application, suspending, `{"syncPolicy": {"automated": null}}`)
			syncing = append(syncing, application)
		}
	}
	for _, set := range p.objects[applicationSets] {
		if slices.ContainsFunc(syncing, func(application object) bool { return model.ControllerOf(application) == set.ref() }) {
			p.releaseSyncPolicy(set)
		}
	}
}

func (p *plan) suspend(o object, at stage, spec string) {
	switch {
	case o.deleting():
	case p.kept(o):
		p.stay(o, namedInKeep+", and not suspended")
	default:
		p.add(step{object: o, stage: at, action: patch, patch: spec})
	}
}

// mayTargetThisCluster is true for a destination by name, which only Argo CD's Secrets could resolve.
func (p *plan) mayTargetThisCluster(application object) bool {
	server := strings.TrimSuffix(application.text("spec", "destination", "server"), "/")
	return server == "" || strings.HasPrefix(server, "https://kubernetes.default") || strings.EqualFold(server, p.server)
}

const syncPolicyPointer = "/spec/syncPolicy"

// releaseSyncPolicy has an ApplicationSet leave its Applications' sync policies as they are.
func (p *plan) releaseSyncPolicy(set object) {
	var rules []string
	for _, rule := range set.elements("spec", "ignoreApplicationDifferences") {
		pointers, _, _ := unstructured.NestedStringSlice(rule.Object, "jsonPointers")
		if rule.text("name") == "" && slices.Contains(pointers, syncPolicyPointer) {
			return
		}
		text, _ := json.Marshal(rule.Object)
		rules = append(rules, string(text))
	}
	rules = append(rules, fmt.Sprintf(`{"jsonPointers": [%q]}`, syncPolicyPointer))
	p.suspend(set, suspendingSets, fmt.Sprintf(`{"ignoreApplicationDifferences": [%s]}`, strings.Join(rules, ", ")))
}
