package planning

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// What EKS chooses for a node group that does not.
const (
	defaultInstanceType = "t3.medium"
	defaultAMIType      = "AL2023_x86_64_STANDARD"
)

// instanceTypes returns nil if they are not known.
func (g *group) instanceTypes() []string {
	switch {
	case !g.Knows("instance_types"):
		return nil
	case len(g.spec.InstanceTypes) > 0:
		return g.spec.InstanceTypes
	case g.template == nil || planned.IsPlaceholder(g.template.InstanceType):
		return nil
	}
	return []string{cmp.Or(g.template.InstanceType, defaultInstanceType)}
}

func (g *group) checkInstanceTypes() {
	names := g.instanceTypes()
	if !g.Sends("launch_template") {
		return
	}
	if names == nil {
		g.notChecked("instance_types", notKnownYet)
		return
	}
	found := check.Get(g.Pass, input.InstanceTypes, input.TypesNamed(names))
	zones := check.Get(g.Pass, input.OfferingZones, input.TypesNamed(names))
	if !g.checks("instance types", found.Source) {
		return
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return found.Value[name].VCPUs > 0 })
	if len(missing) > 0 {
		g.refuse(codes.InstanceTypeUnavailable,
			fmt.Sprintf("instance_types has %s, which the region does not offer", wording.List(missing)),
			"correct the name, or choose one that aws ec2 describe-instance-types lists.")
		return
	}
	g.checkArchitecture(names, found.Value)
	if g.has("instance types' zones", zones.Source) {
		g.checkOfferings(names, zones.Value)
	}
}

func architectureOf(amiType string) ec2types.ArchitectureType {
	if strings.Contains(amiType, "ARM_64") {
		return ec2types.ArchitectureTypeArm64
	}
	return ec2types.ArchitectureTypeX8664
}

// counterpartOf returns the type of image for the other architecture, or "" if there is none.
func counterpartOf(amiType string) string {
	counterpart := strings.NewReplacer("ARM_64", "x86_64", "x86_64", "ARM_64").Replace(amiType)
	if !slices.Contains(ekstypes.AMITypes("").Values(), ekstypes.AMITypes(counterpart)) {
		return ""
	}
	return counterpart
}

func (g *group) checkArchitecture(names []string, types map[string]input.InstanceType) {
	amiType := cmp.Or(g.spec.AMIType, defaultAMIType)
	image, architecture := "ami_type "+amiType, architectureOf(amiType)
	switch {
	case g.template != nil && g.template.Image != "":
		found := check.Get(g.Pass, input.ImageArchitectures, g.template.Image)
		g.has("image", found.Source)
		image, architecture, amiType = "the image "+g.template.Image, found.Value, ""
	case !g.Knows("ami_type"), amiType == customAMIType, g.template == nil && g.spec.AMIType == "":
		return
	}
	misfits := slices.DeleteFunc(slices.Clone(names), func(name string) bool {
		return slices.Contains(types[name].Architectures, architecture)
	})
	if architecture == "" || len(misfits) == 0 {
		return
	}
	remedy := fmt.Sprintf("use only types for %s, and put the others in a group of their own.", architecture)
	if counterpart := counterpartOf(amiType); len(misfits) == len(names) && counterpart != "" {
		remedy = fmt.Sprintf(`set ami_type = "%s", or use types for %s.`, counterpart, architecture)
	}
	g.invalid(fmt.Sprintf("instance_types has %s, which cannot run %s", wording.List(misfits), image), remedy,
		fmt.Sprintf("The image is for %s.", architecture))
}

// checkOfferings reports a zone that has none of the group's types. Auto Scaling makes do with any one of them.
func (g *group) checkOfferings(names, offered []string) {
	lacksTypes := func(id string) bool {
		zone := g.zoneOf(id).Name
		return zone != "" && !slices.Contains(offered, zone)
	}
	g.blame(g.spec.Subnets, lacksTypes, func(ids []string) fault {
		var zones []string
		for _, id := range ids {
			zones = append(zones, g.zoneOf(id).Name)
		}
		remedy := "add a type that is offered there."
		if len(offered) > 0 {
			remedy = fmt.Sprintf("keep subnet_ids to %s, or %s", strings.Join(offered, ", "), remedy)
		}
		return fault{
			code: codes.InstanceTypeUnavailable,
			summary: fmt.Sprintf("instance_types has %s, which is not offered in %s", wording.List(names),
				wording.List(model.Distinct(zones))),
			evidence: []string{fmt.Sprintf("There subnet_ids has %s.", wording.List(ids))},
			remedy:   remedy,
		}
	})
}
