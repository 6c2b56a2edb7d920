// Package provider holds the Terraform schemas and lifecycles. It is the only
// package that imports Terraform's libraries.
package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/function"
	"github.com/hashicorp/terraform-plugin-framework/provider"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-preflight/internal/cluster"
)

// Address is the source that configurations name in required_providers.
const Address = "terraform.local/local/preflight"

var (
	_ provider.ProviderWithActions   = (*preflight)(nil)
	_ provider.ProviderWithFunctions = (*preflight)(nil)
)

type preflight struct{ version string }

// New returns the provider's factory.
func New(version string) func() provider.Provider {
	return func() provider.Provider { return &preflight{version: version} }
}

func (p *preflight) Metadata(_ context.Context, _ provider.MetadataRequest, resp *provider.MetadataResponse) {
	resp.TypeName, resp.Version = "preflight", p.version
}

func (p *preflight) Schema(_ context.Context, _ provider.SchemaRequest, resp *provider.SchemaResponse) {
	resp.Schema = providerSchema()
}

// Configure does no I/O: the cluster may not exist until later in this apply.
func (p *preflight) Configure(ctx context.Context, req provider.ConfigureRequest, resp *provider.ConfigureResponse) {
	s := &settings{underPulumi: req.TerraformVersion == pulumiBridge}
	resp.ResourceData, resp.DataSourceData, resp.ActionData = s, s, s
	if !req.Config.Raw.IsFullyKnown() {
		return
	}
	var model providerModel
	if resp.Diagnostics.Append(decodeConfig(ctx, req.Config, &model)...); resp.Diagnostics.HasError() {
		return
	}
	s.connector = cluster.NewConnector(model.config(p.version))
	s.defaultTags, s.ignoredTags = model.defaultTags(), model.ignoredTags()
	s.permission = teardownPermission{stringSlice(model.AllowTeardown.Elements()), stringSlice(model.DeleteVolumes.Elements())}
}

func (p *preflight) Resources(context.Context) []func() resource.Resource {
	return []func() resource.Resource{
		newProfileResource, newProfileSetResource, newRBACResource, newCoreDNSResource, newGateResource, newTeardownResource,
	}
}

func (p *preflight) DataSources(context.Context) []func() datasource.DataSource {
	return []func() datasource.DataSource{
		newDiagnosisDataSource, newEKSPrerequisitesDataSource, newPrerequisitesDataSource, newTimelineDataSource,
	}
}

func (p *preflight) Actions(context.Context) []func() action.Action {
	return []func() action.Action{newWaitAction, newRepairAction}
}

func (p *preflight) Functions(context.Context) []func() function.Function {
	return []func() function.Function{newSelectorMatchesFunction}
}
