package provider

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/resource"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"terraform-provider-preflight/internal/fargate"
)

func (r *profileResource) ValidateConfig(ctx context.Context, req resource.ValidateConfigRequest, resp *resource.ValidateConfigResponse) {
	var m profileModel
	if resp.Diagnostics.Append(req.Config.Get(ctx, &m)...); resp.Diagnostics.HasError() || m.Selectors.IsUnknown() {
		return
	}
	at, selectors := path.Root("selector"), m.selectors()
	switch {
	case len(selectors) == 0:
		resp.Diagnostics.AddAttributeError(at, "Missing selector", "A Fargate profile needs at least one selector block.")
	case len(selectors) > fargate.SelectorQuota:
		resp.Diagnostics.AddAttributeWarning(at, "More selectors than the default quota", fmt.Sprintf(
			"The profile has %d selectors. EKS refuses more than %d unless the account's quota was raised. Wildcards, or a second profile, need fewer.",
			len(selectors), fargate.SelectorQuota))
	}
	for _, s := range selectors {
		if len(s.Labels) > fargate.LabelQuota {
			resp.Diagnostics.AddAttributeWarning(at, "More selector labels than the default quota", fmt.Sprintf(
				"The selector for %q has %d labels. EKS refuses more than %d unless the account's quota was raised.",
				s.Namespace, len(s.Labels), fargate.LabelQuota))
		}
	}
}

func (r *profileResource) ModifyPlan(ctx context.Context, req resource.ModifyPlanRequest, resp *resource.ModifyPlanResponse) {
	if req.Plan.Raw.IsNull() {
		return
	}
	var config, plan, state profileModel
	resp.Diagnostics.Append(req.Config.Get(ctx, &config)...)
	resp.Diagnostics.Append(req.Plan.Get(ctx, &plan)...)
	exists := !req.State.Raw.IsNull()
	if exists {
		resp.Diagnostics.Append(req.State.Get(ctx, &state)...)
	}
	if resp.Diagnostics.HasError() {
		return
	}
	r.planTags(ctx, &plan, &resp.Diagnostics)
	if exists {
		changed := profileChanges(ctx, config, plan, state)
		if len(changed) == 0 && config.Region.IsNull() {
			r.checkRegion(ctx, state, &resp.Diagnostics)
		}
		if profileDefunct(state) {
			// Terraform replaces only for an attribute whose value changes.
			plan.Status = types.StringUnknown()
			changed = append(changed, "status")
		}
		for _, name := range changed {
			resp.RequiresReplace.Append(path.Root(name))
		}
		if len(changed) > 0 {
			resp.Diagnostics.AddWarning(profileReplacementWarning(plan, state, changed))
		}
	}
	resp.Diagnostics.Append(resp.Plan.Set(ctx, plan)...)
}

func (r *profileResource) planTags(ctx context.Context, plan *profileModel, diags *diag.Diagnostics) {
	if r.unknown() || !profileKnown(ctx, plan.Tags) {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(r.defaultTags)) {
		for _, err := range []error{fargate.ValidateTagKey(key), fargate.ValidateTagValue(r.defaultTags[key])} {
			if err != nil {
				diags.AddError("Invalid tag", fmt.Sprintf("The provider's default_tags, at %q: %s.", key, err))
			}
		}
	}
	tags := plan.allTags(r.defaultTags)
	if len(tags) > fargate.MaxTags {
		diags.AddAttributeError(path.Root("tags"), "Too many tags", fmt.Sprintf(
			"With default_tags the profile has %d tags. EKS has room for %d beside the owner tag.", len(tags), fargate.MaxTags))
	}
	plan.TagsAll = profileMap(tags)
}

// checkRegion refuses a provider that has moved away from a profile which takes
// its region from it. Neither staying nor following is safe to assume.
func (r *profileResource) checkRegion(ctx context.Context, state profileModel, diags *diag.Diagnostics) {
	if r.unknown() || state.Region.IsNull() {
		return
	}
	// Read has reported what is wrong with the credentials, if anything.
	if account, err := r.connector.AWS(ctx, ""); err == nil && account.Region != state.Region.ValueString() {
		diags.AddAttributeError(path.Root("region"), "The provider's region is not the profile's", fmt.Sprintf(
			"Fargate profile %s is in %s, but the provider is set to region %s. Set region = %[2]s on the provider or the resource to keep the profile, or region = %[3]q on the resource to replace it.",
			state.ID, state.Region, account.Region))
	}
}

// profileChanges names the arguments whose change EKS cannot make in place.
func profileChanges(ctx context.Context, config, plan, state profileModel) []string {
	name := state.Name.ValueString()
	keepsName := plan.Prefix.IsNull() || plan.Prefix.Equal(state.Prefix) ||
		!plan.Prefix.IsUnknown() && fargate.GeneratedFrom(plan.Prefix.ValueString(), name)
	var changed []string
	for argument, same := range map[string]bool{
		"cluster_name":                plan.ClusterName.Equal(state.ClusterName),
		"region":                      config.Region.IsNull() || plan.Region.Equal(state.Region),
		"fargate_profile_name":        config.Name.IsNull() || plan.Name.Equal(state.Name),
		"fargate_profile_name_prefix": keepsName,
		"pod_execution_role_arn":      plan.RoleARN.Equal(state.RoleARN),
		"subnet_ids":                  config.Subnets.IsNull() || plan.Subnets.Equal(state.Subnets),
		"selector":                    profileKnown(ctx, plan.Selectors) && fargate.SameSelectors(plan.selectors(), state.selectors()),
	} {
		if !same {
			changed = append(changed, argument)
		}
	}
	slices.Sort(changed)
	return changed
}

// profileDefunct reports whether the profile will never take pods again.
func profileDefunct(state profileModel) bool {
	return slices.Contains([]ekstypes.FargateProfileStatus{
		ekstypes.FargateProfileStatusCreateFailed, ekstypes.FargateProfileStatusDeleting, ekstypes.FargateProfileStatusDeleteFailed,
	}, ekstypes.FargateProfileStatus(state.Status.ValueString()))
}

// profileReplacementWarning has to be given even where all is well, because a
// provider cannot see create_before_destroy.
func profileReplacementWarning(plan, state profileModel, changed []string) (summary, detail string) {
	const stop = "Replacing this Fargate profile stops its pods"
	because := fmt.Sprintf("Fargate profile %s is replaced for its change of %s. EKS stops every pod of a profile that is deleted, whatever their disruption budgets. ",
		state.Name, strings.Join(changed, " and "))
	switch {
	case profileDefunct(state):
		return "This Fargate profile has to be replaced", fmt.Sprintf(
			"Fargate profile %s is %s, and takes no new pods. Any that it still runs will stop.", state.Name, state.Status.ValueString())
	case plan.Prefix.IsNull():
		return stop, because + "They stay down until the new profile is active and they are created again.\n\n" +
			"To keep them serving, use fargate_profile_name_prefix and lifecycle { create_before_destroy = true }."
	case !state.DrainOnDelete.ValueBool():
		return stop, because + "With create_before_destroy they start again at once on the new profile, but drain_on_delete is false, so they all stop together."
	case !plan.Prefix.IsUnknown() && !fargate.Precedes(plan.Prefix.ValueString(), state.Name.ValueString()):
		return stop, because + fmt.Sprintf("Even with create_before_destroy they cannot move beforehand: EKS gives a pod to the first matching name, "+
			"and %s sorts before names with the prefix %s.\n\nTo keep them serving, set create_before_destroy and choose a prefix that sorts before %[1]s.", state.Name, plan.Prefix)
	}
	return stop + " unless create_before_destroy is set", because +
		"With lifecycle { create_before_destroy = true }, the pods that the new profile selects move to it first, one at a time. A provider cannot see that setting: if it is set, all is well."
}

func profileKnown(ctx context.Context, value attr.Value) bool {
	raw, err := value.ToTerraformValue(ctx)
	return err == nil && raw.IsFullyKnown()
}
