package provider

import (
	"cmp"
	"context"
	"fmt"

	"github.com/hashicorp/terraform-plugin-framework-validators/int64validator"
	"github.com/hashicorp/terraform-plugin-framework-validators/listvalidator"
	"github.com/hashicorp/terraform-plugin-framework-validators/stringvalidator"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/forecast"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/report"
)

var _ datasource.DataSourceWithConfigure = (*eksPrerequisitesDataSource)(nil)

type eksPrerequisitesDataSource struct{ dataSourceSettings }

func newEKSPrerequisitesDataSource() datasource.DataSource { return &eksPrerequisitesDataSource{} }

func (d *eksPrerequisitesDataSource) Metadata(_ context.Context, req datasource.MetadataRequest, resp *datasource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_eks_prerequisites"
}

func (d *eksPrerequisitesDataSource) Schema(_ context.Context, _ datasource.SchemaRequest, resp *datasource.SchemaResponse) {
	subnets := func(description string) schema.Attribute {
		return schema.SetAttribute{
			Optional:            true,
			ElementType:         types.StringType,
			MarkdownDescription: description,
			Validators:          subnetValidators,
		}
	}
	size := func(description string) schema.Attribute {
		return schema.Int64Attribute{
			Optional:            true,
			MarkdownDescription: description,
			Validators:          []validator.Int64{int64validator.AtLeast(0)},
		}
	}
	resp.Schema = schema.Schema{
		MarkdownDescription: "Checks that EKS would accept a cluster, its managed node groups and its add-ons, and that their nodes " +
			"could join. It only reads AWS, and needs no cluster. [`preflight plan`](../guides/plans.md) applies the same rules, and " +
			"more, to a whole plan with no change to the configuration.",
		Attributes: merge(map[string]schema.Attribute{
			"cluster_name": optionalString("Name of the cluster. Once it exists, its node groups are no longer counted against "+
				"quotas and free addresses, and a change of `version` is judged as an upgrade. Default: none.", notEmpty),
			"version":    optionalString("Version of Kubernetes, such as `1.34`. Default: EKS's.", notEmpty),
			"subnet_ids": subnets("Subnets of the control plane. Default: not checked."),
			"role_arn":   optionalString("Role of the control plane. Default: not checked.", roleARNRule),
			"ip_family":  optionalString("`ipv4` or `ipv6`. Default: `ipv4`.", stringvalidator.OneOf("ipv4", "ipv6")),
			"endpoint_private_access": schema.BoolAttribute{
				Optional:            true,
				MarkdownDescription: "Whether the cluster has a private endpoint. Default: `true`.",
			},
		}, diagnosisAttributes(), targetAttributes()),
		Blocks: map[string]schema.Block{
			"node_group": schema.ListNestedBlock{
				MarkdownDescription: "A managed node group, with the arguments and defaults of `aws_eks_node_group`.",
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"name":          requiredString("Its name, or the start of it up to a hyphen."),
					"subnet_ids":    subnets("Its subnets. Default: the cluster's."),
					"node_role_arn": optionalString("Role of its nodes. Default: not checked.", roleARNRule),
					"version":       optionalString("Its version of Kubernetes. Default: the cluster's.", notEmpty),
					"ami_type":      optionalString("Its type of image.", notEmpty),
					"capacity_type": optionalString("`ON_DEMAND`, `SPOT` or `CAPACITY_BLOCK`.",
						stringvalidator.OneOf("ON_DEMAND", "SPOT", "CAPACITY_BLOCK")),
					"instance_types": schema.ListAttribute{
						Optional:            true,
						ElementType:         types.StringType,
						MarkdownDescription: "Its instance types.",
						Validators:          []validator.List{listvalidator.NoNullValues(), listvalidator.ValueStringsAre(notEmpty)},
					},
					"min_size":                size("Its least size. Default: 0."),
					"desired_size":            size("Its first size. Default: `min_size`, and at least 1."),
					"max_size":                size("Its greatest size. Default: `desired_size`."),
					"disk_size":               size("Size of each node's disk, in GiB."),
					"labels":                  optionalMap("Labels of its nodes."),
					"launch_template_id":      optionalString("Its launch template.", notEmpty),
					"launch_template_version": optionalString("Version of that template. Default: `$Default`.", notEmpty),
				}},
			},
			"addon": schema.ListNestedBlock{
				MarkdownDescription: "An EKS add-on.",
				NestedObject: schema.NestedBlockObject{Attributes: map[string]schema.Attribute{
					"name":                 requiredString("Its name, such as `vpc-cni`."),
					"version":              optionalString("Its version. Default: EKS's for the cluster's version.", notEmpty),
					"configuration_values": optionalString("Its values, in JSON or YAML. No finding quotes one."),
				}},
			},
		},
	}
}

type nodeGroupModel struct {
	Name                  string       `tfsdk:"name"`
	SubnetIDs             types.Set    `tfsdk:"subnet_ids"`
	RoleARN               types.String `tfsdk:"node_role_arn"`
	Version               types.String `tfsdk:"version"`
	AMIType               types.String `tfsdk:"ami_type"`
	CapacityType          types.String `tfsdk:"capacity_type"`
	InstanceTypes         types.List   `tfsdk:"instance_types"`
	MinSize               types.Int64  `tfsdk:"min_size"`
	DesiredSize           types.Int64  `tfsdk:"desired_size"`
	MaxSize               types.Int64  `tfsdk:"max_size"`
	DiskSize              types.Int64  `tfsdk:"disk_size"`
	Labels                types.Map    `tfsdk:"labels"`
	LaunchTemplateID      types.String `tfsdk:"launch_template_id"`
	LaunchTemplateVersion types.String `tfsdk:"launch_template_version"`
}

type addonModel struct {
	Name    string       `tfsdk:"name"`
	Version types.String `tfsdk:"version"`
	Values  types.String `tfsdk:"configuration_values"`
}

type eksPrerequisitesModel struct {
	targetModel
	Version       types.String     `tfsdk:"version"`
	SubnetIDs     types.Set        `tfsdk:"subnet_ids"`
	RoleARN       types.String     `tfsdk:"role_arn"`
	IPFamily      types.String     `tfsdk:"ip_family"`
	PrivateAccess types.Bool       `tfsdk:"endpoint_private_access"`
	NodeGroups    []nodeGroupModel `tfsdk:"node_group"`
	Addons        []addonModel     `tfsdk:"addon"`
	report.Abridged
}

func (d *eksPrerequisitesDataSource) Read(ctx context.Context, req datasource.ReadRequest, resp *datasource.ReadResponse) {
	var m eksPrerequisitesModel
	if resp.Diagnostics.Append(decodeConfig(ctx, req.Config, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if m.Version.IsNull() && m.SubnetIDs.IsNull() && m.RoleARN.IsNull() && len(m.NodeGroups)+len(m.Addons) == 0 {
		resp.Diagnostics.AddError("Nothing to check", "Set version, subnet_ids or role_arn, or add a node_group or an addon block.")
		return
	}
	result := check.Undetermined(notKnownYet)
	if d.knownOrWarn(&resp.Diagnostics) {
		plan := &planned.Plan{
			Location: planned.Location{Region: m.Region.ValueString()},
			Clusters: []*planned.Cluster{m.cluster()},
			Changes:  planned.NewChanges(),
		}
		var err error
		if result, err = forecast.Of(ctx, plan, d.connector); err != nil {
			addError(&resp.Diagnostics, "Cannot read the AWS account", err)
			return
		}
	}
	m.Abridged = report.Abridge(result)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func outline(kind, name string) planned.Resource {
	r := planned.Resource{Type: kind, Address: kind, Action: planned.Create, Outline: true}
	if name != "" {
		r.Address = fmt.Sprintf("%s[%q]", kind, name)
	}
	return r
}

func (m eksPrerequisitesModel) cluster() *planned.Cluster {
	c := &planned.Cluster{
		Resource:      outline("cluster", ""),
		Name:          m.ClusterName.ValueString(),
		Version:       m.Version.ValueString(),
		RoleARN:       m.RoleARN.ValueString(),
		Subnets:       planned.KnownSubnets(stringSlice(m.SubnetIDs.Elements())),
		IPv6:          m.IPFamily.ValueString() == "ipv6",
		PublicAccess:  true,
		PrivateAccess: m.PrivateAccess.IsNull() || m.PrivateAccess.ValueBool(),
	}
	for _, group := range m.NodeGroups {
		c.NodeGroups = append(c.NodeGroups, group.nodeGroup(c.Subnets))
	}
	for _, addon := range m.Addons {
		c.Addons = append(c.Addons, &planned.Addon{
			Step:    planned.Step{Resource: outline("addon", addon.Name)},
			Name:    addon.Name,
			Version: addon.Version.ValueString(),
			Values:  addon.Values.ValueString(),
		})
	}
	return c
}

func (m nodeGroupModel) nodeGroup(clusterSubnets planned.Subnets) *planned.NodeGroup {
	g := &planned.NodeGroup{
		Step:          planned.Step{Resource: outline("node_group", m.Name)},
		Name:          m.Name,
		Subnets:       clusterSubnets,
		RoleARN:       m.RoleARN.ValueString(),
		Version:       m.Version.ValueString(),
		AMIType:       m.AMIType.ValueString(),
		CapacityType:  m.CapacityType.ValueString(),
		InstanceTypes: stringSlice(m.InstanceTypes.Elements()),
		Min:           int(m.MinSize.ValueInt64()),
		Labels:        stringMap(m.Labels),
		HasDiskSize:   !m.DiskSize.IsNull(),
		HasTemplate:   !m.LaunchTemplateID.IsNull(),
		Template: input.LaunchTemplate{
			ID:      m.LaunchTemplateID.ValueString(),
			Version: cmp.Or(m.LaunchTemplateVersion.ValueString(), "$Default"),
		},
	}
	if !m.SubnetIDs.IsNull() {
		g.Subnets = planned.KnownSubnets(stringSlice(m.SubnetIDs.Elements()))
	}
	g.Desired = sizeOr(m.DesiredSize, max(g.Min, 1))
	g.Max = sizeOr(m.MaxSize, g.Desired)
	return g
}

func sizeOr(size types.Int64, usual int) int {
	if size.IsNull() {
		return usual
	}
	return int(size.ValueInt64())
}
