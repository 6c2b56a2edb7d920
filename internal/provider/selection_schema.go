package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework-validators/boolvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/mapvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/setvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/manifest"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/model/condition"
)

func targetAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"cluster_name": optionalString(clusterNameDescription, notEmpty),
		"region":       optionalString(regionDescription, notEmpty),
	}
}

func selectionAttributes() map[string]schema.Attribute {
	return map[string]schema.Attribute{
		"checks": optionalSet("Checks to run, of `api`, `nodes`, `dns`, `network`, `fargate`, `workloads`, `admission` and `openshift`. "+
			"The cause of a finding is reported even if it belongs to another check. Default: all that apply.",
			stringRule{"check", check.ValidateName}, setvalidator.SizeAtLeast(1)),
		"namespaces": optionalSet("Namespaces whose workloads count, with `*` and `?` as wildcards. A name that does not exist, or "+
			"patterns that together match nothing, mean not yet. Default: `kube-system`, and `openshift-*` on OpenShift; "+
			"none beside a `release` block.",
			stringRule{"namespace", check.ValidateNamespace}, setvalidator.SizeAtLeast(1)),
		"ignore": optionalSet("Findings to make warnings of, with their consequences: "+
			"`code`, `code:name` or `code:namespace/name`, with wildcards. Default: none.",
			stringRule{"ignore rule", rules.All().ValidateIgnore}),
		"resolve": optionalSet("Names that cluster DNS must answer, as for a pod in `default`. "+
			"The query goes through a port-forward; a probe tests the way from pods to DNS. Default: none.",
			stringRule{"DNS name", check.ValidateHostname}),
		"strict": schema.BoolAttribute{
			Optional:            true,
			MarkdownDescription: "Make `workload_degraded` and `node_not_ready` always block. Default: `false`.",
		},
		"min_nodes": schema.Int64Attribute{
			Optional:   true,
			Validators: []validator.Int64{int64validator.AtLeast(0)},
			MarkdownDescription: "Nodes that must be ready for pods. Fargate nodes do not count, nor, without `node_selector`, " +
				"do nodes with a control plane's taint. Default: `0`.",
		},
		"upgrade_to": optionalString("A minor version of Kubernetes, such as `\"1.35\"`. What would break or block the upgrade to it is "+
			"an error: version skew, budgets that allow no eviction and, on EKS, add-on versions and upgrade insights. Default: none.",
			stringRule{"minor version", check.ValidateMinorVersion}),
		"node_selector": schema.MapAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: "Labels that a node must have to count for `min_nodes`. Default: none.",
			Validators: []validator.Map{
				mapvalidator.KeysAre(kubernetesRule("label key", validation.IsQualifiedName)),
				mapvalidator.ValueStringsAre(kubernetesRule("label value", validation.IsValidLabelValue)),
			},
		},
	}
}

func selectionBlocks() map[string]schema.Block {
	excludes := func(sibling string) validator.String {
		return stringvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName(sibling))
	}
	selector := stringRule{"label selector", func(s string) error { _, err := labels.Parse(s); return err }}
	return map[string]schema.Block{
		"wait_for": schema.ListNestedBlock{
			MarkdownDescription: "Objects that must be ready. Without `condition` or `expression`, an object must show a sign of " +
				"readiness, as the readiness guide describes. A kind, object or field that does not exist means not yet. An object that " +
				"has failed or shows no sign, or a misspelling of a kind that is served, ends a wait at `fail_after`.",
			Validators: []validator.List{outputsRule{}},
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"api_version": requiredString("Such as `v1` or `apps/v1`.", stringRule{"API version", condition.ValidateAPIVersion}),
				"kind":        requiredString("Such as `Deployment`."),
				"namespace":   optionalString("Namespace of the objects. Default: all.", namespaceRule),
				"name":        optionalString("Name of the one object. Default: all of the kind.", notEmpty, excludes("label_selector")),
				"label_selector": optionalString("Selector of the objects, such as `app=web,tier!=db`. Default: all of the kind.",
					selector),
				"min_count": schema.Int64Attribute{
					Optional:            true,
					Validators:          []validator.Int64{int64validator.AtLeast(1)},
					MarkdownDescription: "How many must be ready. Default: all that are selected, and at least one.",
				},
				"condition": optionalString("Status condition that must be true, such as `Ready`, or have a value, as in `Degraded=False`.",
					notEmpty, excludes("expression")),
				"expression": optionalString("CEL expression over `object` that must be true, such as `object.status.phase == 'Bound'`.",
					stringRule{"CEL expression", condition.ValidateExpression}),
				"absent": schema.BoolAttribute{
					Optional:   true,
					Validators: []validator.Bool{absentRule{}},
					MarkdownDescription: "The selected objects must be gone, and a failure names what holds them. A kind that is not " +
						"served has none. It excludes `min_count`, `condition`, `expression` and `outputs`. Default: `false`.",
				},
				"outputs": schema.MapAttribute{
					Optional:    true,
					ElementType: types.StringType,
					Validators: []validator.Map{mapvalidator.NoNullValues(),
						mapvalidator.ValueStringsAre(stringRule{"CEL expression", condition.ValidateOutput})},
					MarkdownDescription: "Names and CEL expressions over `object`, such as " +
						"`object.status.loadBalancer.ingress[0].hostname`, for a gate's `values`. The block holds only once each has a " +
						"value. Of several objects, the first ready one by name is used. Not for Secrets.",
				},
			}},
		},
		"release": schema.ListNestedBlock{
			MarkdownDescription: "A Helm release whose objects must all be ready, custom ones too. They are found by Helm's annotations, " +
				"and no Secret is read. A release with no object yet is not ready. The Helm guide has the details.",
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"name":      requiredString("Name of the release.", stringRule{"release name", model.ValidateReleaseName}),
				"namespace": optionalString("Namespace of the release. Default: `default`.", namespaceRule),
			}},
		},
		"dry_run": schema.ListNestedBlock{
			MarkdownDescription: "Objects that the API server, with all its webhooks, must accept in a server-side dry run. Nothing is " +
				"stored. An object that exists is judged as an update, and a kind or namespace that does not exist means not yet. It " +
				"takes `create` and `patch` on each object.",
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"manifest": schema.StringAttribute{
					Required:  true,
					Sensitive: true,
					MarkdownDescription: "YAML or JSON, of one or more documents. An object with no namespace is tried in `default`. " +
						"No report quotes a Secret, but Terraform keeps every argument in state, so give a Secret placeholder values.",
					Validators: []validator.String{
						stringRule{"manifest", func(s string) error { _, err := manifest.Parse(s); return err }},
					},
				},
			}},
		},
		"can_i": schema.ListNestedBlock{
			MarkdownDescription: "A permission that must be granted.",
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"verb":      requiredString("Such as `list`."),
				"group":     optionalString("API group. Default: the core group."),
				"resource":  requiredString("Such as `pods`, or `pods/log`."),
				"namespace": optionalString("Namespace of the permission. Default: the whole cluster.", namespaceRule),
				"service_account": optionalString(
					"Who must have it: `namespace/name`, or a name in `namespace`. Default: the provider's own identity.",
					serviceAccountRule{stringRule{what: "service account"}}),
			}},
		},
	}
}

// serviceAccountRule needs the block's namespace as well as its own value.
type serviceAccountRule struct{ stringRule }

func (r serviceAccountRule) ValidateString(ctx context.Context, req validator.StringRequest, resp *validator.StringResponse) {
	var namespace types.String
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, req.Path.ParentPath().AtName("namespace"), &namespace)...)
	if namespace.IsUnknown() {
		return
	}
	r.check = func(s string) error { _, err := check.ParseServiceAccount(s, namespace.ValueString()); return err }
	r.stringRule.ValidateString(ctx, req, resp)
}

// absentRule is ConflictsWith for an argument that is true, so that a module may pass false beside the others.
type absentRule struct{}

func (absentRule) Description(context.Context) string {
	return "excludes what asks something of an object"
}

func (r absentRule) MarkdownDescription(ctx context.Context) string { return r.Description(ctx) }

func (absentRule) ValidateBool(ctx context.Context, req validator.BoolRequest, resp *validator.BoolResponse) {
	if !req.ConfigValue.ValueBool() {
		return
	}
	for _, sibling := range []string{"min_count", "condition", "expression", "outputs"} {
		boolvalidator.ConflictsWith(path.MatchRelative().AtParent().AtName(sibling)).ValidateBool(ctx, req, resp)
	}
}
