package tfplan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// linkOf describes the link of aws_user.u[4], and how sure it is.
func linkOf(plan *Plan) string {
	link := plan.OfType("aws_user")[1].Get("subnet").Link(subnets)
	text := describe(link)
	for _, choice := range link.Choices {
		text += map[bool]string{true: " picked"}[choice.Picked] + map[bool]string{true: " unread"}[choice.Unread] +
			map[bool]string{true: " guessed"}[choice.Guessed]
	}
	return text
}

func TestTheSourceShowsWhatIsKept(t *testing.T) {
	const all = "a[0] a[1] a[2]"
	for _, c := range []struct{ expression, references, want string }{
		{"aws_subnet.a[*].id", "aws_subnet.a", all},
		{"[for s in aws_subnet.a : s.id]", "aws_subnet.a", all},
		{"toset(flatten([aws_subnet.a.*.id]))", "aws_subnet.a", all},
		{"slice(aws_subnet.a[*].id, 0, 2)", "aws_subnet.a", "a[0] a[1]"},
		{"{ ids = slice((aws_subnet.a), 1, 3)[*].id, size = min(1, 2) }", "aws_subnet.a", "a[1] a[2]"},
		{"[element(aws_subnet.a[*].id, 2)]", "aws_subnet.a", "a[2]"},
		{"slice(var.ids, 1, 2)", "var.ids", "subnet-0b"},
		{"slice(aws_subnet.a[*].id, 0, 9)", "aws_subnet.a", all + " picked"},
		{"slice(sort(aws_subnet.a[*].id), 0, 2)", "aws_subnet.a", all + " picked"},
		{"slice(aws_subnet.a[*].id, 1, length(aws_subnet.a))", "aws_subnet.a", all + " picked"},
		{`[for s in aws_subnet.a : s.id if s.availability_zone != "e"]`, "aws_subnet.a", all + " picked"},
		{"[for i in [0, 1] : aws_subnet.a[i].id]", "aws_subnet.a", all + " picked"},
		{"chunklist(aws_subnet.a[*].id, 2)[0]", "aws_subnet.a", all + " picked"},
		{"provider::x::y(aws_subnet.a)", "aws_subnet.a", all + " picked"},
		{"coalesce(aws_subnet.a[0].id, aws_subnet.a[1].id)", "aws_subnet.a[0].id aws_subnet.a[1].id", "a[0] a[1] picked"},
		{"[aws_subnet.a[0].id, aws_subnet.a[1].id]", "aws_subnet.a[0].id aws_subnet.a[1].id", "a[0] a[1]"},
		{"aws_subnet.a[count.index % 3].id", "aws_subnet.a count.index", "a[1]"},
		{"element(slice(aws_subnet.a[*].id, 1, 3), count.index)", "aws_subnet.a count.index", "a[1]"},
		{"element(slice(aws_subnet.a[*].id, 0, 2), count.index)", "aws_subnet.a count.index", "a[0]"},
		{"aws_subnet.a[count.index - 2].id", "aws_subnet.a count.index", all + "? picked"},
		{"aws_subnet.other[*].id", "aws_subnet.a", all + " unread"},
		{"aws_subnet.a[*", "aws_subnet.a", all + " unread"},
	} {
		plan, dir := planWith(t, "", strings.Fields(c.references)...), t.TempDir()
		writeFile(t, filepath.Join(dir, "main.tf"), "\ufeffresource \"aws_user\" \"u\" {\r\n  subnet = "+c.expression+"\r\n}\r\n")
		if !plan.UseSource(dir) {
			t.Fatal("no source")
		}
		if got := linkOf(plan); got != c.want {
			t.Errorf("%s: got %q, want %q", c.expression, got, c.want)
		}
	}
}

func TestTheSourceOfModules(t *testing.T) {
	dir := t.TempDir()
	link := func() string {
		plan := planWith(t, "", "module.m.passed[0]", "module.m.passed", "module.m")
		plan.UseSource(dir)
		return linkOf(plan)
	}
	for _, step := range []struct{ file, content, want string }{
		{"notes.txt", "", "a[0] unread guessed"},
		{"main.tf", `module "m" { in = slice(aws_subnet.a[*].id, 1, 3) }`, "a[1] unread guessed"},
		{".terraform/modules/m/outputs.tf", `output "passed" { value = var.in }`, "a[1] unread guessed"},
		{".terraform/modules/modules.json", `{"Modules": [{"Key": "m", "Dir": ".terraform/modules/m"}]}`, "a[1]"},
		{"a_override.tf", `module "m" { in = slice(aws_subnet.a[*].id, 2, 3) }`, "a[2]"},
	} {
		writeFile(t, filepath.Join(dir, step.file), step.content)
		if got := link(); got != step.want {
			t.Errorf("with %s: got %q, want %q", step.file, got, step.want)
		}
	}
}

func TestTheSourceOfAForEach(t *testing.T) {
	for forEach, want := range map[string]string{
		"{ for i, s in aws_subnet.a : i => s }":              "a[1]",
		"{ for i, s in slice(aws_subnet.a, 0, 2) : i => s }": "a[0]",
		"{ for i, s in reverse(aws_subnet.a) : i => s }":     "a[0] a[1] a[2]? picked",
	} {
		plan, dir := planWith(t, "aws_subnet.a", "each.value.id", "each.value"), t.TempDir()
		writeFile(t, filepath.Join(dir, "main.tf"), "resource \"aws_user\" \"u\" {\nfor_each = "+forEach+"\nsubnet = each.value.id\n}\n")
		plan.UseSource(dir)
		if got := linkOf(plan); got != want {
			t.Errorf("%s: got %q, want %q", forEach, got, want)
		}
	}
}

// The user has two instances. Of three subnets they may have the last two, and of two they have one each.
func TestWithNoSourceAnIndexThatMayBeShiftedIsNoLink(t *testing.T) {
	for _, references := range []string{"aws_subnet.a count.index", "module.m.passed[0] module.m.passed module.m"} {
		link := planWith(t, "", strings.Fields(references)...).OfType("aws_user")[1].Get("subnet").Link(subnets)
		if one := link.One(); one != nil {
			t.Errorf("%s is taken for %s", references, one.Address)
		}
	}
	if got := linkOf(planWith(t, "", "aws_subnet.b", "count.index")); got != `b["x"]` {
		t.Errorf("with an instance for each subnet: %q", got)
	}
}
