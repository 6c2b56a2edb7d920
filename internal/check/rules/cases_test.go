package rules_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/logtail"
	"terraform-provider-preflight/internal/repair"
	"terraform-provider-preflight/internal/snapshot"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

// scenario is a cluster and what must be said of it. Codes are separated by spaces.
type scenario struct {
	name string
	// on is the cluster to start from; kubeadm's if nil.
	on     func() *st.Cluster
	change func(*st.Cluster)
	with   check.Selection
	// repair is what a repair of CoreDNS reports beside the rules.
	repair repair.Status

	// roots are exactly the root causes' codes, a code for each root cause. One that
	// needs no action ends in "?".
	roots string
	// also are codes that are found and are no root cause, and spares codes that
	// the cluster comes close to and that are not found at all.
	also, spares string
	// status follows from roots unless it is given.
	status check.Status
	// says are in the findings' text, and omits are not.
	says, omits []string
}

func words(texts ...string) []string { return texts }

func allScenarios() []scenario {
	return slices.Concat(
		guardScenarios, apiScenarios, nodeScenarios, dnsScenarios, safetyScenarios, logScenarios(), distributionScenarios,
		fargateScenarios, refusalScenarios, accountScenarios, workloadScenarios, admissionScenarios, openShiftScenarios,
		selectionScenarios, unknownScenarios, probeScenarios, securityGroupScenarios, silenceScenarios, staleScenarios,
		policyScenarios, probePolicyScenarios, webhookScenarios, webhookFirewallScenarios, dryRunScenarios, quoteScenarios,
		adviceScenarios(), pullScenarios(), chainScenarios, schedulingScenarios, nodeRoleScenarios, nodeEventScenarios,
		nodeVersionScenarios, podRoleScenarios, ipv6Scenarios, nodeHealthScenarios, jobScenarios, joinScenarios,
		credentialScenarios, karpenterScenarios, storageScenarios, machineScenarios, versionScenarios, addonScenarios,
		platformScenarios, evidenceScenarios, implicitProbeScenarios, realNodeScenarios, platformTrafficScenarios,
		objectScenarios, reportScenarios, releaseScenarios,
	)
}

func (s scenario) cluster() *st.Cluster {
	start := s.on
	if start == nil {
		start = st.Kubeadm
	}
	c := start()
	if s.change != nil {
		s.change(c)
	}
	return c
}

// objects adds those of one-line YAML documents, and has the API server serve their kinds.
func objects(documents ...string) change {
	return func(c *st.Cluster) {
		for _, document := range documents {
			kind, object := decode(document)
			c.API.GroupVersions.Value = append(c.API.GroupVersions.Value, kind.GroupVersion().String())
			also(c, func(s *snapshot.Snapshot) { s.Put(kind, object) })
		}
	}
}

func decode(document string) (*input.Kind, metav1.Object) {
	data, err := yaml.YAMLToJSON([]byte("{" + document + "}"))
	var meta metav1.TypeMeta
	if err = errors.Join(err, json.Unmarshal(data, &meta)); err != nil {
		panic(err)
	}
	kind := input.Kinds()[slices.IndexFunc(input.Kinds(), func(k *input.Kind) bool { return k.Kind == meta.Kind })]
	object, err := kind.Decode(data)
	if err != nil {
		panic(err)
	}
	if object.GetCreationTimestamp().Time.IsZero() {
		object.SetCreationTimestamp(st.Ago(time.Hour))
	}
	kind.Trim(object)
	return kind, object
}

// logs gives each container of a workload's pods a log of these lines, written some time ago.
func logs(name string, ago time.Duration, lines ...string) change {
	return func(c *st.Cluster) {
		text := ""
		for _, line := range lines {
			text += st.Ago(ago).Format(time.RFC3339Nano) + " " + line + "\n"
		}
		for _, pod := range c.App(name).Pods {
			for _, status := range model.Statuses(pod) {
				key := input.ContainerName(input.LogRequest{Pod: model.RefOf("Pod", pod), Container: status.Name})
				saved(input.ContainerLogs, key, input.Known(logtail.Read(text)))(c)
				saved(input.AWSFailures, key, input.Known(logtail.Read(text).AWS))(c)
			}
		}
	}
}

func evaluate(s *snapshot.Snapshot, selection check.Selection) check.Result {
	return st.Evaluate(s, selection)
}

func prerequisites(t *testing.T, s *snapshot.Snapshot, proposal rules.Proposal) check.Result {
	t.Helper()
	result, err := rules.Prerequisites(t.Context(), check.Saved(s), proposal)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// describe prints all of a result, so that two can be compared.
func describe(r check.Result) string {
	var b strings.Builder
	fmt.Fprintln(&b, r.Status, r.Outcomes, r.Gaps, r.Proved, r.NotProved, r.Recheck.UTC())
	for _, f := range r.Findings {
		fmt.Fprintf(&b, "%s %s: %s | %s | %s | action %t", f.Severity, f.Key(), f.Summary, strings.Join(f.Evidence, " "), f.Remedy,
			f.NeedsAction)
		b.WriteString(strings.Join(f.Snippet, "\n"))
		if f.PendingRemediation != "" {
			fmt.Fprintf(&b, " | pending %s", f.PendingRemediation)
		}
		for _, cause := range f.Causes {
			fmt.Fprintf(&b, " < %s", cause.Key())
		}
		b.WriteString("\n")
	}
	return b.String()
}

func (s scenario) verify(t *testing.T, r check.Result) {
	t.Helper()
	var roots []string
	for _, f := range r.RootCauses() {
		code := string(f.Code)
		if !f.NeedsAction {
			code += "?"
		}
		roots = append(roots, code)
	}
	if diff := cmp.Diff(strings.Fields(s.roots), roots, cmpopts.EquateEmpty(), cmpopts.SortSlices(strings.Compare)); diff != "" {
		t.Errorf("root causes are %v, want %q", roots, s.roots)
	}
	status := s.status
	switch {
	case status != "":
	case s.roots == "":
		status = check.Healthy
	default:
		status = check.Unhealthy
	}
	if r.Status != status {
		t.Errorf("status is %s, want %s", r.Status, status)
	}
	for code := range strings.FieldsSeq(s.also) {
		if !slices.ContainsFunc(r.Findings, func(f *check.Finding) bool { return string(f.Code) == code && !f.RootCause() }) {
			t.Errorf("%s is not found as a consequence or a warning", code)
		}
	}
	for code := range strings.FieldsSeq(s.spares) {
		if r.First(check.Code(code)) != nil {
			t.Errorf("%s is found", code)
		}
	}
	text := describe(r)
	for _, want := range s.says {
		if !strings.Contains(text, want) {
			t.Errorf("the findings do not say %q", want)
		}
	}
	for _, unwanted := range s.omits {
		if strings.Contains(text, unwanted) {
			t.Errorf("the findings say %q", unwanted)
		}
	}
	if t.Failed() {
		t.Log(text)
	}
}

func TestScenarios(t *testing.T) {
	for _, s := range append(allScenarios(), repairScenarios...) {
		t.Run(s.name, func(t *testing.T) { s.verify(t, st.Amend(s.cluster().Build(), s.with, s.repair.Report)) })
	}
}

func TestEveryCodeHasACaseAndANearMiss(t *testing.T) {
	raised, spared := map[string]bool{}, map[string]bool{}
	for _, s := range append(allScenarios(), repairScenarios...) {
		for code := range strings.FieldsSeq(strings.ReplaceAll(s.roots, "?", "") + " " + s.also) {
			raised[code] = raised[code] || len(s.says) > 0
		}
		for code := range strings.FieldsSeq(s.spares) {
			spared[code] = true
		}
	}
	for _, entry := range rules.All().Entries {
		code := string(entry.Code)
		if !raised[code] {
			t.Errorf("no scenario raises %s and checks its text", code)
		}
		if !spared[code] {
			t.Errorf("no scenario is a near miss of %s", code)
		}
		if entry.Meaning == "" || entry.Decided == "" || entry.Fix == "" || !slices.Contains(check.Names, entry.Check) {
			t.Errorf("the entry of %s is incomplete", code)
		}
		delete(raised, code)
		delete(spared, code)
	}
	if len(raised)+len(spared) > 0 {
		t.Errorf("scenarios name codes that are not in the catalogue, or it has one twice: %v %v", raised, spared)
	}
}
