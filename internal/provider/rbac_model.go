package provider

import (
	"path"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
	rbacv1 "k8s.io/api/rbac/v1"

	"terraform-provider-preflight/internal/rbac"
)

type rbacModel struct {
	residentModel
	Name      types.String `tfsdk:"name"`
	Namespace types.String `tfsdk:"namespace"`
	Subjects  types.List   `tfsdk:"subject"`
	Rules     types.List   `tfsdk:"rule"`
	Timeout   types.String `tfsdk:"timeout"`
	Owner     types.String `tfsdk:"owner_id"`
}

var (
	rbacSubjectType = types.ObjectType{AttrTypes: map[string]attr.Type{
		"kind": types.StringType, "name": types.StringType, "namespace": types.StringType,
	}}
	rbacStringsType = types.ListType{ElemType: types.StringType}
	rbacRuleType    = types.ObjectType{AttrTypes: map[string]attr.Type{
		"api_groups": rbacStringsType, "resources": rbacStringsType, "resource_names": rbacStringsType,
		"non_resource_urls": rbacStringsType, "verbs": rbacStringsType,
	}}
)

func (m rbacModel) id() types.String {
	return types.StringValue(path.Join(m.Namespace.ValueString(), m.Name.ValueString()))
}

func (m rbacModel) grant() rbac.Grant {
	g := rbac.Grant{Name: m.Name.ValueString(), Namespace: m.Namespace.ValueString(), Owner: m.Owner.ValueString()}
	for _, block := range rbacBlocks(m.Subjects) {
		g.Subjects = append(g.Subjects, rbacv1.Subject{
			Kind:      rbacString(block, "kind").ValueString(),
			Name:      rbacString(block, "name").ValueString(),
			Namespace: rbacString(block, "namespace").ValueString(),
		})
	}
	for _, block := range rbacBlocks(m.Rules) {
		g.Rules = append(g.Rules, rbacv1.PolicyRule{
			APIGroups:       stringSlice(rbacList(block, "api_groups")),
			Resources:       stringSlice(rbacList(block, "resources")),
			ResourceNames:   stringSlice(rbacList(block, "resource_names")),
			NonResourceURLs: stringSlice(rbacList(block, "non_resource_urls")),
			Verbs:           stringSlice(rbacList(block, "verbs")),
		})
	}
	return g
}

// setGrant keeps the state's spelling of the blocks that have not drifted.
func (m *rbacModel) setGrant(live rbac.Grant) {
	recorded := m.grant()
	if !rbac.SameSubjects(recorded.Subjects, live.Subjects) {
		var blocks []attr.Value
		for _, s := range live.Subjects {
			blocks = append(blocks, types.ObjectValueMust(rbacSubjectType.AttrTypes, map[string]attr.Value{
				"kind": types.StringValue(s.Kind), "name": types.StringValue(s.Name), "namespace": rbacOptionalString(s.Namespace),
			}))
		}
		m.Subjects = types.ListValueMust(rbacSubjectType, blocks)
	}
	if !rbac.SameRules(recorded.Rules, live.Rules) {
		var blocks []attr.Value
		for _, r := range live.Rules {
			blocks = append(blocks, types.ObjectValueMust(rbacRuleType.AttrTypes, map[string]attr.Value{
				"api_groups":        rbacOptionalList(r.APIGroups),
				"resources":         rbacOptionalList(r.Resources),
				"resource_names":    rbacOptionalList(r.ResourceNames),
				"non_resource_urls": rbacOptionalList(r.NonResourceURLs),
				"verbs":             stringList(r.Verbs),
			}))
		}
		m.Rules = types.ListValueMust(rbacRuleType, blocks)
	}
}

func rbacBlocks(list types.List) []types.Object {
	blocks := make([]types.Object, len(list.Elements()))
	for i, element := range list.Elements() {
		blocks[i], _ = element.(types.Object)
	}
	return blocks
}

func rbacString(block types.Object, name string) types.String {
	value, _ := block.Attributes()[name].(types.String)
	return value
}

func rbacList(block types.Object, name string) types.List {
	value, _ := block.Attributes()[name].(types.List)
	return value
}

func rbacOptionalString(value string) types.String {
	if value == "" {
		return types.StringNull()
	}
	return types.StringValue(value)
}

func rbacOptionalList(values []string) types.List {
	if len(values) == 0 {
		return types.ListNull(types.StringType)
	}
	return stringList(values)
}
