package acceptance

import (
	"fmt"
	"testing"

	"github.com/hashicorp/terraform-plugin-testing/helper/resource"
	"github.com/hashicorp/terraform-plugin-testing/knownvalue"
	"github.com/hashicorp/terraform-plugin-testing/statecheck"
)

func TestSelectorMatchesFunction(t *testing.T) {
	t.Parallel()
	output := func(name, arguments string) string {
		return fmt.Sprintf("output %q {\n  value = provider::preflight::fargate_selector_matches(%s)\n}\n", name, arguments)
	}
	const dns = `"kube-system", { k8s-app = "kube-dns", version = 2 }`
	var steps []resource.TestStep
	for selector, problem := range map[string]string{
		`"kube-system"`:                            "must be one object",
		`{ labels = {} }`:                          "needs a namespace",
		`{ namespace = "a", label = {} }`:          `no "label"`,
		`{ namespace = "a", labels = ["b"] }`:      "map of strings",
		`{ namespace = "a", labels = { b = [] } }`: `label "b" must be a string`,
	} {
		steps = append(steps, resource.TestStep{Config: output("bad", selector+", "+dns), ExpectError: phrase(problem)})
	}

	good := resource.TestStep{Config: `resource "terraform_data" "later" { input = "kube-*" }` + "\n"}
	for name, c := range map[string]struct {
		arguments string
		want      bool
	}{
		"namespace_alone": {`{ namespace = "kube-system" }, ` + dns, true},
		"as_a_map":        {`tomap({ namespace = "kube-system" }), ` + dns, true},
		"null_labels":     {`{ namespace = "kube-system", labels = null }, "kube-system", null`, true},
		"wildcards":       {`{ namespace = "kube-*", labels = { "k8s-*" = "kube-???" } }, ` + dns, true},
		"a_number":        {`{ namespace = "*", labels = { version = 2 } }, ` + dns, true},
		"known_at_apply":  {`{ namespace = terraform_data.later.output }, ` + dns, true},
		"other_namespace": {`{ namespace = "default" }, ` + dns, false},
		"other_value":     {`{ namespace = "*", labels = tomap({ k8s-app = "coredns" }) }, ` + dns, false},
		"unlabelled_pod":  {`{ namespace = "*", labels = { a = "*" } }, "default", {}`, false},
	} {
		good.Config += output(name, c.arguments)
		good.ConfigStateChecks = append(good.ConfigStateChecks, statecheck.ExpectKnownOutputValue(name, knownvalue.Bool(c.want)))
	}
	runSteps(t, append(steps, good)...)
}
