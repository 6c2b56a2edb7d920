package provider

import (
	"cmp"

	"github.com/hashicorp/terraform-plugin-framework/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/manifest"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

// selectionModel is the arguments that say what healthy means.
type selectionModel struct {
	Checks       []string       `tfsdk:"checks"`
	Namespaces   []string       `tfsdk:"namespaces"`
	Ignore       []string       `tfsdk:"ignore"`
	Resolve      []string       `tfsdk:"resolve"`
	Strict       types.Bool     `tfsdk:"strict"`
	MinNodes     types.Int64    `tfsdk:"min_nodes"`
	NodeSelector types.Map      `tfsdk:"node_selector"`
	UpgradeTo    types.String   `tfsdk:"upgrade_to"`
	WaitFor      []waitForModel `tfsdk:"wait_for"`
	Releases     []releaseModel `tfsdk:"release"`
	CanI         []canIModel    `tfsdk:"can_i"`
	DryRun       []dryRunModel  `tfsdk:"dry_run"`
}

type releaseModel struct {
	Name      types.String `tfsdk:"name"`
	Namespace types.String `tfsdk:"namespace"`
}

type dryRunModel struct {
	Manifest types.String `tfsdk:"manifest"`
}

type waitForModel struct {
	APIVersion    types.String `tfsdk:"api_version"`
	Kind          types.String `tfsdk:"kind"`
	Namespace     types.String `tfsdk:"namespace"`
	Name          types.String `tfsdk:"name"`
	LabelSelector types.String `tfsdk:"label_selector"`
	MinCount      types.Int64  `tfsdk:"min_count"`
	Condition     types.String `tfsdk:"condition"`
	Expression    types.String `tfsdk:"expression"`
	Outputs       types.Map    `tfsdk:"outputs"`
	Absent        types.Bool   `tfsdk:"absent"`
}

type canIModel struct {
	Verb           types.String `tfsdk:"verb"`
	Group          types.String `tfsdk:"group"`
	Resource       types.String `tfsdk:"resource"`
	Namespace      types.String `tfsdk:"namespace"`
	ServiceAccount types.String `tfsdk:"service_account"`
}

// selection converts arguments that the schema's validators have passed.
func (m selectionModel) selection() check.Selection {
	s := check.Selection{
		Namespaces:   m.Namespaces,
		Ignore:       m.Ignore,
		Resolve:      m.Resolve,
		UpgradeTo:    m.UpgradeTo.ValueString(),
		Strict:       m.Strict.ValueBool(),
		MinNodes:     int(m.MinNodes.ValueInt64()),
		NodeSelector: labels.SelectorFromSet(stringMap(m.NodeSelector)),
	}
	for _, name := range m.Checks {
		s.Checks = append(s.Checks, check.Name(name))
	}
	for _, w := range m.WaitFor {
		s.WaitFor = append(s.WaitFor, condition.Spec{
			APIVersion:    w.APIVersion.ValueString(),
			Kind:          w.Kind.ValueString(),
			Namespace:     w.Namespace.ValueString(),
			Name:          w.Name.ValueString(),
			LabelSelector: w.LabelSelector.ValueString(),
			MinCount:      int(w.MinCount.ValueInt64()),
			Condition:     w.Condition.ValueString(),
			Expression:    w.Expression.ValueString(),
			Outputs:       w.outputs(),
			Absent:        w.Absent.ValueBool(),
		})
	}
	for _, r := range m.Releases {
		s.Releases = append(s.Releases, model.Release(cmp.Or(r.Namespace.ValueString(), metav1.NamespaceDefault), r.Name.ValueString()))
	}
	for _, c := range m.CanI {
		access := model.Access{
			Verb:      c.Verb.ValueString(),
			Group:     c.Group.ValueString(),
			Resource:  c.Resource.ValueString(),
			Namespace: c.Namespace.ValueString(),
		}
		if !c.ServiceAccount.IsNull() {
			access.ServiceAccount, _ = check.ParseServiceAccount(c.ServiceAccount.ValueString(), access.Namespace)
		}
		s.CanI = append(s.CanI, access)
	}
	for _, d := range m.DryRun {
		objects, _ := manifest.Parse(d.Manifest.ValueString())
		s.DryRun = append(s.DryRun, objects...)
	}
	return s
}

func (w waitForModel) outputs() *condition.Outputs {
	if outputs := condition.Outputs(stringMap(w.Outputs)); len(outputs) > 0 {
		return &outputs
	}
	return nil
}
