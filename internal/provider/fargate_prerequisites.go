package provider

import (
	"context"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/rules"
	"terraform-provider-preflight/internal/collect"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/report"
)

var _ datasource.DataSourceWithConfigure = (*prerequisitesDataSource)(nil)

type prerequisitesDataSource struct{ dataSourceSettings }

func newPrerequisitesDataSource() datasource.DataSource { return &prerequisitesDataSource{} }

// selectorModel is a selector block, or a pod block, which has the same attributes.
type selectorModel struct {
	Namespace types.String `tfsdk:"namespace"`
	Labels    types.Map    `tfsdk:"labels"`
}

func selectorsOf(blocks []selectorModel) []model.Selector {
	var selectors []model.Selector
	for _, b := range blocks {
		selectors = append(selectors, model.Selector{Namespace: b.Namespace.ValueString(), Labels: stringMap(b.Labels)})
	}
	return selectors
}

func (d *prerequisitesDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_fargate_prerequisites"
}

func (d *prerequisitesDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	block := func(description, namespace, labels string) schema.Block {
		return schema.ListNestedBlock{
			MarkdownDescription: description,
			NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
				"namespace": requiredString(namespace),
				"labels":    optionalMap(labels),
			}},
		}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Checks that subnets, a role and selectors would let Fargate run pods. It reads only EC2, IAM and EKS, and " +
			"needs no cluster.",
		Attributes: merge(map[string]schema.Attribute{
			"cluster_name": optionalString("EKS cluster whose VPC, ARN and profiles to compare with, if it exists yet. Default: none.",
				notEmpty),
			"subnet_ids": schema.SetAttribute{
				Required:            true,
				ElementType:         types.StringType,
				MarkdownDescription: "Subnets of the profile.",
				Validators:          subnetValidators,
			},
			"pod_execution_role_arn": requiredString("Pod execution role of the profile.", roleARNRule),
		}, diagnosisAttributes(), targetAttributes()),
		Blocks: map[string]schema.Block{
			"selector": block("A selector of the profile.", "Namespace, with `*` and `?` as wildcards.",
				"Labels that a pod must all have, with wildcards. Default: none."),
			"pod": block("A pod that a `selector`, or a profile that the cluster has, must cover.",
				"Namespace of the pod.", "Labels of the pod. Default: none."),
		},
	}
}

func (d *prerequisitesDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m struct {
		targetModel
		SubnetIDs []string        `tfsdk:"subnet_ids"`
		RoleARN   string          `tfsdk:"pod_execution_role_arn"`
		Selectors []selectorModel `tfsdk:"selector"`
		Pods      []selectorModel `tfsdk:"pod"`
		report.Abridged
	}
	if resp.Diagnostics.Append(decodeConfig(ctx, req.Config, &m)...); resp.Diagnostics.HasError() {
		return
	}
	result := check.Undetermined(notKnownYet)
	if d.knownOrWarn(&resp.Diagnostics) {
		proposal := rules.Proposal{Subnets: m.SubnetIDs, RoleARN: m.RoleARN, Selectors: selectorsOf(m.Selectors), Pods: selectorsOf(m.Pods)}
		account, err := collect.Observe(ctx, collect.DialAccount(d.connector, m.target()))
		if err == nil {
			result, err = rules.Prerequisites(ctx, account, proposal)
		}
		if err != nil {
			addError(&resp.Diagnostics, "Cannot read the AWS account", err)
			return
		}
		warnOfUnread(result, &resp.Diagnostics)
	}
	m.Abridged = report.Abridge(result)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

// warnOfUnread keeps a plan with few permissions from passing in silence. A check block in the configuration could not do that
// well: OpenTofu warns of every one whose data source is read during the apply.
func warnOfUnread(result check.Result, diags *diag.Diagnostics) {
	lines := report.Gaps(result)
	for _, f := range result.Findings {
		if f.Unreadable {
			lines = append(lines, report.Printable(strings.Join(f.Evidence, " ")))
		}
	}
	if len(lines) > 0 {
		diags.AddWarning("Fargate's prerequisites were not all checked", strings.Join(lines, "\n"))
	}
}
