package cli

import (
	"os"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"terraform-provider-preflight/internal/tfplan"
)

func TestPlanTakesPlansAsPeopleSaveThem(t *testing.T) {
	content, err := os.ReadFile("../forecast/testdata/linked.json")
	if err != nil {
		t.Fatal(err)
	}
	plan := string(content)
	want := run(t.Context(), plan, "plan", "--offline", "-")
	if want.status != 0 || !strings.Contains(want.stdout, "Status: healthy") {
		t.Fatalf("%+v", want)
	}
	windows := strings.ReplaceAll(plan, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"Windows PowerShell": utf16, "UTF-8 with a mark": "\ufeff" + windows, "blank lines": "\n" + plan,
	} {
		if got := run(t.Context(), "", "plan", "--offline", write(t, t.TempDir()+"/plan.json", text)); got != want {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestPlanSaysWhatToDoWithOtherFiles(t *testing.T) {
	const empty = `"format_version": "1.2", "planned_values": {}`
	for text, want := range map[string]string{
		"":                   "that command failed",
		"PK\x03\x04hunter2":  "binary plan file: pass the output of terraform show -json",
		"password = hunter2": "not JSON at byte 1",
		`{"a": "hunter2`:     "cut short",
		`["hunter2"]`:        "not that of a plan",
		`{"kind": "List"}`:   "not that of a plan",

		`{"version": 4, "lineage": "a", "resources": []}`:              "a state, not a plan",
		`{"format_version": "1.0", "values": {}}`:                      "a state, not a plan",
		`{"@level": "info"}` + "\n" + `{"@level": "info"}`:             "terraform plan -json",
		`{"encryption_version": "v0", "encrypted_data": "hunter2"}`:    "tofu show -json",
		`{"format_version": "2.0", "planned_values": {}}`:              "format_version",
		`{` + empty + `, "errored": true}`:                             "ended in an error",
		`{` + empty + `, "resource_changes": [{"change": "hunter2"}]}`: "not that of a plan",
		`{` + empty + `}{` + empty + `}`:                               "one plan at a time",
		`{` + empty + `}`:                                              "no EKS cluster",
	} {
		got := run(t.Context(), text, "plan", "--offline", "-")
		if got.status != exitUsage || !strings.Contains(got.stderr, want) || strings.Contains(got.stderr+got.stdout, "hunter2") {
			t.Errorf("%q: want %q, got %+v", text, want, got)
		}
	}

	huge := write(t, t.TempDir()+"/huge.json", "")
	if err := os.Truncate(huge, 4*tfplan.MaxSize); err != nil {
		t.Fatal(err)
	}
	for args, want := range map[string]string{
		huge: "limit of 256 MiB", "": "give one plan", "nowhere.json": "nowhere.json", "- --ignore cni_mising": "--ignore",
	} {
		if got := run(t.Context(), "", append([]string{"plan"}, strings.Fields(args)...)...); got.status != exitUsage ||
			!strings.Contains(got.stderr, want) {
			t.Errorf("plan %s: want %q, got %+v", args, want, got)
		}
	}
}
