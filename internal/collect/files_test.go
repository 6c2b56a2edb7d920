package collect

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
	"terraform-provider-preflight/internal/report"
	st "terraform-provider-preflight/internal/snapshot/snapshottest"
)

type objectList = []*unstructured.Unstructured

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func asList(objects objectList) string {
	return `{"apiVersion":"v1","kind":"List","items":` + string(must(json.MarshalIndent(objects, "", "    "))) + "}"
}

func asDocuments(objects objectList) (text string) {
	for _, object := range objects {
		text += "---\n" + string(must(yaml.Marshal(object)))
	}
	return text
}

func diagnoseFrom(t *testing.T, path, stdin string, selection check.Selection) check.Result {
	t.Helper()
	saved, err := FromPath(t.Context(), path, strings.NewReader(stdin), selection.WaitFor)
	if err != nil {
		t.Fatal(err)
	}
	return st.Evaluate(saved, selection)
}

// dumpable is a healthy cluster that has objects of each kind that a check needs.
func dumpable() *st.Cluster {
	c := st.Kubeadm()
	c.APIServices.Items = []*model.Resource{st.Resource("v1.apps", model.Condition{Type: "Available", Status: "True"})}
	c.Add("StatefulSet", st.System, "db", 1)
	c.Warn("Pod", c.Add("Job", st.System, "backup", 1).Pods[0], time.Hour, "Unhealthy", "probe failed")
	return c
}

func twoFaults() *st.Cluster {
	c := dumpable()
	c.DropSliceRule()
	c.Add("DaemonSet", st.System, "agent", 3).Refuse("no PriorityClass with name high was found")
	return c
}

func TestAllFormsOfOneInputGiveOneAnswer(t *testing.T) {
	s := twoFaults().Build()
	objects := st.Objects(twoFaults().Settle())
	reversed := slices.Clone(objects)
	slices.Reverse(reversed)

	var stream, saved, zipped bytes.Buffer
	folder := t.TempDir()
	for i, object := range objects {
		stream.Write(must(json.Marshal(object)))
		dir := filepath.Join(folder, object.GetNamespace(), object.GetKind())
		if err := os.MkdirAll(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(dir, fmt.Sprint(i, ".yaml")), must(yaml.Marshal(object)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	zipper := gzip.NewWriter(&zipped)
	must(io.WriteString(zipper, asList(objects)))
	if err := zipper.Close(); err != nil {
		t.Fatal(err)
	}
	if err := s.Encode(&saved); err != nil {
		t.Fatal(err)
	}
	yamlList := string(must(yaml.JSONToYAML([]byte(asList(objects)))))

	live := st.Evaluate(s, check.Selection{})
	if diff := cmp.Diff([]string{"coredns_rbac_missing", "priority_class_missing"}, live.RootCodes()); diff != "" {
		t.Fatal(diff)
	}
	for name, text := range map[string]string{
		"JSON List": asList(objects), "reversed": asList(reversed), "twice": asList(objects) + asList(reversed),
		"array": string(must(json.Marshal(objects))), "stream": stream.String(), "gzip": zipped.String(),
		"YAML List": yamlList, "documents": asDocuments(objects), "BOM and CRLF": "\ufeff" + strings.ReplaceAll(yamlList, "\n", "\r\n"),
		"UTF-16":   must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(asList(objects))),
		"snapshot": saved.String(), "snapshot as YAML": string(must(yaml.JSONToYAML(saved.Bytes()))), "folder": "",
	} {
		path := "-"
		if text == "" {
			path = folder
		}
		r := diagnoseFrom(t, path, text, check.Selection{})
		if r.Coverage != nil && len(r.Coverage.Lacking)+len(r.Coverage.Unread) == 0 {
			r.Coverage = nil
		}
		if diff := cmp.Diff(report.Text(live), report.Text(r)); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestWaitForInFiles(t *testing.T) {
	text := asList(st.Objects(dumpable().Settle()))
	for spec, want := range map[condition.Spec]check.Status{
		{APIVersion: "apps/v1", Kind: "Deployment", Name: "coredns", Condition: "Available"}: check.Healthy,
		{APIVersion: "apps/v1", Kind: "Deployment", Name: "other"}:                           check.Unhealthy,
		{APIVersion: "apps/v1", Kind: "Deployment", Name: "coredns", Absent: true}:           check.Unhealthy,
		{APIVersion: "apps/v1", Kind: "Deployment", Name: "other", Absent: true}:             check.Unknown,
		{APIVersion: "example.com/v1", Kind: "Widget"}:                                       check.Unknown,
	} {
		if r := diagnoseFrom(t, "-", text, check.Selection{WaitFor: []condition.Spec{spec}}); r.Status != want {
			t.Errorf("%+v:\n%s", spec, report.Text(r))
		}
	}
}

func TestFilesThatAreRefused(t *testing.T) {
	const saved, pod = `{"apiVersion":"preflight/v1","kind":"Snapshot"}`, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"a"}}`
	for text, want := range map[string]string{
		saved + saved: "a second snapshot", saved + pod: "both a snapshot and other objects",
		`{"apiVersion":"v1","kind":"Pod","spec":{"containers":3}}`: "not a valid Pod",
	} {
		if _, err := FromPath(t.Context(), "-", strings.NewReader(text), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

// sampleInputs returns some clusters, each as a snapshot and as objects.
func sampleInputs(tb testing.TB) (inputs []string) {
	tb.Helper()
	provisioning := st.Fargate()
	provisioning.UseSecretToken(input.Token{Rejected: true})
	st.Unscheduled("Pod provisioning timed out")(provisioning.DNS.Pods[0])
	st.Crashing(1, "Error")(provisioning.DNS.Pods[1])
	for _, c := range []*st.Cluster{twoFaults(), st.BareEKS(), provisioning, st.OpenShift()} {
		var saved bytes.Buffer
		if err := c.Build().Encode(&saved); err != nil {
			tb.Fatal(err)
		}
		inputs = append(inputs, saved.String(), string(must(json.Marshal(st.Objects(c.Settle())))))
	}
	return inputs
}

func FuzzFromPath(f *testing.F) {
	for _, text := range sampleInputs(f) {
		f.Add(text)
	}
	f.Add("apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: coredns, namespace: kube-system}\n")
	f.Fuzz(func(t *testing.T, text string) { evaluateIfReadable(t, text) })
}

// evaluateIfReadable takes an input through the checks and the reports, and reports whether it could be read.
func evaluateIfReadable(t *testing.T, text string) bool {
	t.Helper()
	selection := check.Selection{Namespaces: []string{"*"}, WaitFor: []condition.Spec{{APIVersion: "apps/v1", Kind: "Deployment"}}}
	saved, err := FromPath(t.Context(), "-", strings.NewReader(text), selection.WaitFor)
	if err != nil {
		return false
	}
	r := st.Evaluate(saved, selection)
	if err := report.JUnit(io.Discard, r, ""); err != nil || (r.Status == check.Healthy) != (len(r.RootCauses())+len(r.Gaps) == 0) {
		t.Errorf("%v\n%s", err, report.Text(r))
	}
	return true
}

// thin drops fields and list elements at random, as people do who shorten a file.
func thin(r *rand.Rand, value any) any {
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if v[key] = thin(r, v[key]); key != "kind" && key != "apiVersion" && r.IntN(25) == 0 {
				delete(v, key)
			}
		}
	case []any:
		for i := range v {
			v[i] = thin(r, v[i])
		}
		return slices.DeleteFunc(v, func(any) bool { return r.IntN(25) == 0 })
	}
	return value
}

func TestFilesWithFieldsLeftOutAreJudged(t *testing.T) {
	const rounds = 40
	r, inputs, read := rand.New(rand.NewPCG(5, 6)), sampleInputs(t), 0
	for _, text := range inputs {
		for range rounds {
			var content any
			if err := json.Unmarshal([]byte(text), &content); err != nil {
				t.Fatal(err)
			}
			if evaluateIfReadable(t, string(must(json.Marshal(thin(r, content))))) {
				read++
			}
		}
	}
	if all := rounds * len(inputs); read < all/2 {
		t.Errorf("only %d of %d inputs could be read", read, all)
	}
}
