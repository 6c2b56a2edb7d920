package provider

import (
	"context"

	"github.com/hashicorp/terraform-plugin-framework/action"
	"github.com/hashicorp/terraform-plugin-framework/datasource"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/resource"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/fargate"
)

// settings is what the provider block gives to every type.
type settings struct {
	// connector is nil while the block has values that are not known yet.
	connector   *cluster.Connector
	defaultTags map[string]string
	ignoredTags fargate.IgnoredTags
	permission  teardownPermission
	underPulumi bool
}

// unknown reports whether the provider block has unknown values. Unlike unset ones they have no defaults,
// so nothing may connect.
func (s *settings) unknown() bool { return s == nil || s.connector == nil }

// requireKnown reports whether the provider's configuration is known, and adds an error if it is not.
func (s *settings) requireKnown(diags *diag.Diagnostics) bool {
	if s.unknown() {
		diags.AddError("The provider's configuration is not known yet",
			"The preflight provider block depends on values that are decided during apply. Apply what it depends on first.")
	}
	return !s.unknown()
}

// Resources, data sources and actions embed one of these to get their Configure method.
type (
	resourceSettings   struct{ *settings }
	dataSourceSettings struct{ *settings }
	actionSettings     struct{ *settings }
)

func (s *resourceSettings) Configure(_ context.Context, req resource.ConfigureRequest, _ *resource.ConfigureResponse) {
	s.settings, _ = req.ProviderData.(*settings)
}

func (s *dataSourceSettings) Configure(_ context.Context, req datasource.ConfigureRequest, _ *datasource.ConfigureResponse) {
	s.settings, _ = req.ProviderData.(*settings)
}

func (s *actionSettings) Configure(_ context.Context, req action.ConfigureRequest, _ *action.ConfigureResponse) {
	s.settings, _ = req.ProviderData.(*settings)
}
