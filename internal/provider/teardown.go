package provider

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	datasourceschema "github.com/hashicorp/terraform-plugin-framework/datasource/schema"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/resource/schema"
	"github.com/hashicorp/terraform-plugin-framework/schema/validator"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/gate"
	"terraform-provider-preflight/internal/teardown"
)

var (
	_ resource.ResourceWithConfigure      = (*teardownResource)(nil)
	_ resource.ResourceWithModifyPlan     = (*teardownResource)(nil)
	_ resource.ResourceWithValidateConfig = (*teardownResource)(nil)
)

type teardownResource struct{ resourceSettings }

func newTeardownResource() resource.Resource { return &teardownResource{} }

type teardownModel struct {
	resourceModel
	Name      types.String `tfsdk:"name"`
	Keep      types.Set    `tfsdk:"keep"`
	Timeout   types.String `tfsdk:"timeout"`
	FailAfter types.String `tfsdk:"fail_after"`
	VPC       types.String `tfsdk:"vpc_id"`
	Gone      types.Bool   `tfsdk:"cluster_gone"`
}

func (r *teardownResource) Metadata(_ context.Context, req resource.MetadataRequest, resp *resource.MetadataResponse) {
	resp.TypeName = req.ProviderTypeName + "_teardown"
}

var teardownNameRule = stringRule{"name", func(name string) error {
	if name == "" || strings.ContainsAny(name, ", \t\n*") {
		return fmt.Errorf("%q must be a whole name, with no comma, space or wildcard", name)
	}
	return nil
}}

// Schema has no attribute that replaces the resource, because a replacement would tear the cluster down.
func (r *teardownResource) Schema(_ context.Context, _ resource.SchemaRequest, resp *resource.SchemaResponse) {
	own := options{strings: map[string]stringOption{
		"timeout": durationOption("Longest time for the teardown.", gate.Defaults.Timeout, positiveDuration),
		"fail_after": durationOption("Give up when something that needs action has held it up this long.", gate.Defaults.FailAfter,
			anyDuration),
	}}.forResource()
	resp.Schema = schema.Schema{
		MarkdownDescription: "Does nothing until it is destroyed. It then deletes the Ingresses, Gateways, LoadBalancer Services and " +
			"Karpenter nodes that would outlive the cluster, and waits until their controllers have cleaned up. It writes only if " +
			"the provider's `allow_teardown`, or `" + teardown.AllowVariable + "`, has its `name` at that time. No change of its " +
			"arguments replaces it. See [Destroying a cluster](../guides/teardown.md).",
		Attributes: merge(merge(own, map[string]schema.Attribute{
			"name": schema.StringAttribute{
				Optional:            true,
				Computed:            true,
				Validators:          []validator.String{teardownNameRule},
				MarkdownDescription: "The name by which a teardown is allowed. Required without `cluster_name`, which is its default.",
			},
			"id": schema.StringAttribute{
				Computed:            true,
				MarkdownDescription: "Identifier of the resource.",
				PlanModifiers:       useStateForUnknown,
			},
		}), targetAttributes(), teardownAttributes()),
	}
}

func teardownAttributes() map[string]datasourceschema.Attribute {
	return map[string]datasourceschema.Attribute{
		"keep": optionalSet("What to leave, and not wait for: `KIND/NAMESPACE/NAME`, `NAMESPACE/NAME`, `KIND/NAME`, or a name or id in "+
			"AWS, with `*` and `?`. A destroy uses the value in state, so apply a change first. Default: nothing.",
			stringRule{"object to keep", teardown.ValidateKeep}),
		"cluster_endpoint": optionalString("The `endpoint` of the cluster's resource or module. It is not used to connect: when it "+
			"changes, the resource records the new cluster in the same apply.", notEmpty),
		"cluster_identity": computedString("Which cluster this is: its ARN and creation time, or the UID of `kube-system`. No other is " +
			"written to."),
		"cluster_gone": datasourceschema.BoolAttribute{
			Computed: true,
			MarkdownDescription: "Set by a refresh that finds the cluster deleted or rebuilt. A destroy then writes nothing, and an " +
				"apply records the new cluster.",
		},
		"vpc_id": computedString("VPC of an EKS cluster, by which its leftovers are found once it is gone."),
	}
}

func (r *teardownResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m teardownModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &m)...)
	if !resp.Diagnostics.HasError() && m.Name.IsNull() && m.ClusterName.IsNull() {
		resp.Diagnostics.AddAttributeError(path.Root("name"), "The teardown has no name",
			"Set name, or cluster_name for an EKS cluster. A teardown is allowed by that name.")
	}
}

func (r *teardownResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	var planned, stored teardownModel
	if !req.State.Raw.IsNull() {
		resp.Diagnostics.Append(req.State.Get(ctx, &stored)...)
	}
	if req.Plan.Raw.IsNull() {
		r.warnOfDestroy(ctx, stored, &resp.Diagnostics)
		return
	}
	resp.Diagnostics.Append(req.Plan.Get(ctx, &planned)...)
	resp.Diagnostics.Append(req.Config.GetAttribute(ctx, path.Root("name"), &planned.Name)...)
	if resp.Diagnostics.HasError() {
		return
	}
	if planned.Name.IsNull() {
		planned.Name = planned.ClusterName
	}
	planned.ClusterIdentity, planned.VPC, planned.Gone = stored.ClusterIdentity, stored.VPC, types.BoolValue(false)
	mayBeAnother := planned.targetModel != stored.targetModel || !planned.ClusterEndpoint.Equal(stored.ClusterEndpoint)
	if req.State.Raw.IsNull() || stored.Gone.ValueBool() || mayBeAnother {
		planned.ClusterIdentity, planned.VPC = types.StringUnknown(), types.StringUnknown()
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, planned)...)
	r.warnOfPermission(planned, &resp.Diagnostics)
	if stored.Gone.ValueBool() && !r.unknown() {
		// The apply forgets the old cluster, so this is the last time to say what that has left.
		list, err := teardown.Leftovers(ctx, r.targetOf(stored), r.scopeOf(stored))
		warnOfWhatStays(list, err, &resp.Diagnostics)
	}
}

func (r *teardownResource) Create(ctx context.Context, req resource.CreateRequest, resp *resource.CreateResponse) {
	var m teardownModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() || !r.record(ctx, &m, &resp.Diagnostics) {
		return
	}
	m.ID = types.StringValue(rand.Text())
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r *teardownResource) Update(ctx context.Context, req resource.UpdateRequest, resp *resource.UpdateResponse) {
	var m teardownModel
	if resp.Diagnostics.Append(req.Plan.Get(ctx, &m)...); resp.Diagnostics.HasError() {
		return
	}
	if !m.ClusterIdentity.IsUnknown() || r.record(ctx, &m, &resp.Diagnostics) {
		resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
	}
}

// record notes which cluster the resource is for, and reports whether it could.
func (r *teardownResource) record(ctx context.Context, m *teardownModel, diags *diag.Diagnostics) bool {
	if !r.requireKnown(diags) {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	c, err := r.connector.Connect(ctx, m.target())
	var identity cluster.Identity
	if c != nil {
		identity, err = c.Identity(ctx)
	}
	if err != nil {
		addError(diags, "Cannot tell which cluster the teardown is for", err)
		return false
	}
	m.ClusterIdentity, m.VPC = types.StringValue(string(identity)), types.StringValue(teardown.VPCOf(c.EKS))
	return true
}

// Read keeps the resource of a cluster that is gone. Otherwise a destroy could not say what is left in AWS, since Terraform drops the
// warnings of its refresh.
func (r *teardownResource) Read(ctx context.Context, req resource.ReadRequest, resp *resource.ReadResponse) {
	var m teardownModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || r.unknown() {
		return
	}
	bounded, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	_, _, err := r.connector.Reconnect(bounded, m.target(), m.identity())
	if err != nil && !errors.Is(err, cluster.ErrGone) {
		refreshFailed(ctx, err, resp)
		return
	}
	m.Gone = types.BoolValue(err != nil)
	resp.Diagnostics.Append(resp.State.Set(ctx, m)...)
}

func (r *teardownResource) Delete(ctx context.Context, req resource.DeleteRequest, resp *resource.DeleteResponse) {
	var m teardownModel
	if resp.Diagnostics.Append(req.State.Get(ctx, &m)...); resp.Diagnostics.HasError() || !r.requireKnown(&resp.Diagnostics) {
		return
	}
	allowed := r.permission.allows(m.Name.ValueString())
	scope := r.scopeOf(m)
	scope.Volumes = scope.Volumes && allowed
	outcome, err := teardown.Run(ctx, r.targetOf(m), teardown.Options{
		Scope:     scope,
		Allowed:   allowed,
		Timeout:   durationOr(m.Timeout, gate.Defaults.Timeout),
		FailAfter: durationOr(m.FailAfter, gate.Defaults.FailAfter),
		Progress:  logProgress(ctx).Progress,
	})
	if err != nil && outcome.Ending != gate.Interrupted {
		addError(&resp.Diagnostics, "Cannot tear the cluster down", err)
		return
	}
	reportTeardown(outcome, m.Name.ValueString(), &resp.Diagnostics)
}

func (r *teardownResource) targetOf(m teardownModel) teardown.Target {
	return teardown.Target{Connector: r.connector, Target: m.target(), Identity: m.identity(), VPC: m.VPC.ValueString()}
}

func (r *teardownResource) scopeOf(m teardownModel) teardown.Scope {
	return teardown.Scope{Keep: stringSlice(m.Keep.Elements()), Volumes: r.permission.allowsVolumes(m.Name.ValueString())}
}

// teardownPermission is the provider's part of it. It is never in state, because Terraform also destroys a resource whose block was
// removed or renamed, and a provider cannot tell that from the end of the cluster.
type teardownPermission struct{ names, volumes []string }

func (p teardownPermission) allows(name string) bool {
	return slices.Contains(p.names, name) || teardown.NamedIn(teardown.AllowVariable, name)
}

func (p teardownPermission) allowsVolumes(name string) bool {
	return slices.Contains(p.volumes, name) || teardown.NamedIn(teardown.VolumesVariable, name)
}
