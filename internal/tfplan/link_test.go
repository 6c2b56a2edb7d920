package tfplan

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
)

// planWith has subnets by count and by for_each, one in a module behind a local, and a user with two instances whose argument
// refers to these.
func planWith(t *testing.T, forEach string, references ...string) *Plan {
	t.Helper()
	var changes []string
	for _, address := range []string{
		"aws_subnet.a[0]", "aws_subnet.a[1]", "aws_subnet.a[2]", `aws_subnet.b["x"]`, `aws_subnet.b["y"]`, "module.m.aws_subnet.c",
		"aws_route.r", `aws_user.u["y"]`, "aws_user.u[4]",
	} {
		kind, _, _ := strings.Cut(strings.TrimPrefix(address, "module.m."), ".")
		changes = append(changes, fmt.Sprintf(`{"address": %q, "mode": "managed", "type": %q,
			"change": {"actions": ["create"], "after": {}, "after_unknown": {"id": true, "subnet": true}}}`, address, kind))
	}
	listed, _ := json.Marshal(references)
	plan, err := Read(strings.NewReader(fmt.Sprintf(`{"format_version": "1.2", "resource_changes": [%s],
		"variables": {"ids": {"value": ["subnet-0a", "subnet-0b"]}, "tag": {"value": "subnet-private"}},
		"configuration": {"root_module": {
			"resources": [
				{"address": "aws_subnet.a"}, {"address": "aws_subnet.b"},
				{"address": "aws_route.r",
					"expressions": {"subnet": {"references": ["aws_subnet.a[2].id", "aws_subnet.a[2]", "aws_subnet.a"]}}},
				{"address": "aws_user.u", "for_each_expression": {"references": [%q]}, "expressions": {"subnet": {"references": %s}}}],
			"module_calls": {"m": {"expressions": {"in": {"references": ["aws_subnet.a"]}}, "module": {
				"resources": [{"address": "aws_subnet.c"}],
				"outputs": {"passed": {"expression": {"references": ["var.in"]}},
					"hidden": {"expression": {"references": ["local.id"]}}}}}}}}}`,
		strings.Join(changes, ","), forEach, listed)))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

var subnets = Target{Type: "aws_subnet", Prefix: "subnet-"}

// describe parts choices with |, and marks a partial one with ?.
func describe(link Link) string {
	var choices []string
	for _, choice := range link.Choices {
		names := choice.IDs
		for _, r := range choice.Resources {
			names = append(names, strings.TrimPrefix(r.Address, "aws_subnet."))
		}
		choices = append(choices, strings.Join(names, " ")+map[bool]string{true: "?"}[choice.Partial])
	}
	if link.Lost {
		choices = append(choices, "lost")
	}
	return strings.Join(choices, " | ")
}

func TestLinks(t *testing.T) {
	for _, c := range []struct {
		references, forEach string
		instance            int
		want                string
	}{
		{references: "aws_subnet.a", want: "a[0] a[1] a[2]"},
		{
			references: `aws_subnet.a[1].id aws_subnet.a[1] aws_subnet.a aws_subnet.b["x"].id aws_subnet.b["x"] aws_subnet.b`,
			want:       `a[1] b["x"]`,
		},
		{references: "aws_subnet.b each.key", want: `b["y"]`},
		{references: "aws_subnet.a count.index", instance: 1, want: "a[1]"},
		{references: "aws_subnet.a each.key", want: "a[0] a[1] a[2]?"},
		{references: "each.value.id each.value", forEach: "aws_subnet.b", want: `b["y"]`},
		{references: "each.value", forEach: "local.subnets", want: "lost"},
		{references: "var.tag aws_subnet.a aws_subnet.b", want: `a[0] a[1] a[2]? | b["x"] b["y"]?`},
		{references: "var.ids[1] var.ids", want: "subnet-0b"},
		{references: "module.m.passed[2] module.m.passed module.m", want: "a[2]"},
		{references: "module.m.hidden module.m", want: "lost"},
		{references: "aws_route.r.subnet aws_route.r", want: "a[2]"},
		{references: "aws_route.r.id aws_route.r", want: ""},
	} {
		user := planWith(t, c.forEach, strings.Fields(c.references)...).OfType("aws_user")[c.instance]
		if got := describe(user.Get("subnet").Link(subnets)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.references, got, c.want)
		}
	}
}

func TestALocalHoldsOnlyWhatItsModuleSees(t *testing.T) {
	inferred := func(references ...string) *Resource {
		return planWith(t, "", references...).OfType("aws_user")[0].Get("subnet").Infer(subnets)
	}
	if got := inferred("module.m.hidden", "module.m"); got == nil || got.Address != "module.m.aws_subnet.c" {
		t.Errorf("through the module's local: %+v", got)
	}
	if got := inferred("local.id"); got != nil {
		t.Errorf("through the root's local: %s", got.Address)
	}
}

func TestOrder(t *testing.T) {
	for references, want := range map[string]string{
		"module.m.passed module.m": "aws_subnet.a[0]", "module.m": "aws_subnet.a[0] module.m.aws_subnet.c",
		"aws_route.r.id": "aws_subnet.a[0] aws_route.r",
		"var.ids":        "",
	} {
		plan := planWith(t, "", strings.Fields(references)...)
		var got []string
		for _, other := range plan.Resources {
			if plan.OfType("aws_user")[0].WaitsFor(other) && (other.key == "" || other.key == "0") {
				got = append(got, other.Address)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s waits for %q, want %q", references, got, want)
		}
	}
}
