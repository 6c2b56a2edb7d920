package input

import (
	"context"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"terraform-provider-preflight/internal/model"
)

// ClusterCatalogue is the versions of Kubernetes that EKS supports.
type ClusterCatalogue struct {
	// Versions are oldest first.
	Versions []string
	Default  string
}

// EKSVersions is EKS's catalogue.
var EKSVersions = prerequisite(func(ctx context.Context, c AWS, _ None) Fact[ClusterCatalogue] {
	return convert(c.DescribeClusterVersions(ctx), func(all []ekstypes.ClusterVersionInformation) (catalogue ClusterCatalogue) {
		for _, version := range all {
			if version.VersionStatus != ekstypes.VersionStatusUnsupported {
				catalogue.Versions = append(catalogue.Versions, aws.ToString(version.ClusterVersion))
			}
			if version.DefaultVersion {
				catalogue.Default = aws.ToString(version.ClusterVersion)
			}
		}
		slices.SortFunc(catalogue.Versions, func(a, b string) int { return model.Minor(a) - model.Minor(b) })
		return catalogue
	})
}, "eks:DescribeClusterVersions")

// AddonBuild is an add-on's name, and one of its versions.
type AddonBuild struct{ Addon, Version string }

// AddonSchemas gives the JSON Schema of an add-on's configuration values.
var AddonSchemas = prerequisite(func(ctx context.Context, c AWS, build AddonBuild) Fact[string] {
	return c.DescribeAddonConfiguration(ctx, build.Addon, build.Version)
}, "eks:DescribeAddonConfiguration")

// Zone is an Availability Zone, by its name in the account and by its id.
type Zone struct{ Name, ID string }

// Zones are those of the region.
var Zones = prerequisite(func(ctx context.Context, c AWS, _ None) Fact[[]Zone] {
	return convertEach(c.DescribeAvailabilityZones(ctx), func(zone ec2types.AvailabilityZone) Zone {
		return Zone{aws.ToString(zone.ZoneName), aws.ToString(zone.ZoneId)}
	})
}, "ec2:DescribeAvailabilityZones")

// TypeNames are names of instance types, which one call takes together.
type TypeNames struct{ joined string }

// TypesNamed ignores the order of the names.
func TypesNamed(names []string) TypeNames { return TypeNames{strings.Join(model.Distinct(names), ",")} }

func (n TypeNames) list() []string { return strings.Split(n.joined, ",") }

// InstanceType is what an instance type has.
type InstanceType struct {
	Architectures []ec2types.ArchitectureType
	VCPUs         int
}

// InstanceTypes gives, by name, those of the types that the region has.
var InstanceTypes = prerequisite(func(ctx context.Context, c AWS, names TypeNames) Fact[map[string]InstanceType] {
	return convert(c.DescribeInstanceTypes(ctx, names.list()), func(found []ec2types.InstanceTypeInfo) map[string]InstanceType {
		types := map[string]InstanceType{}
		for _, info := range found {
			var described InstanceType
			if info.ProcessorInfo != nil && info.VCpuInfo != nil {
				described = InstanceType{info.ProcessorInfo.SupportedArchitectures, int(aws.ToInt32(info.VCpuInfo.DefaultVCpus))}
			}
			types[string(info.InstanceType)] = described
		}
		return types
	})
}, "ec2:DescribeInstanceTypes")

// OfferingZones gives the names of the zones that offer any of the types, sorted.
var OfferingZones = prerequisite(func(ctx context.Context, c AWS, names TypeNames) Fact[[]string] {
	zones := convertEach(c.DescribeInstanceTypeOfferings(ctx, names.list()), func(offering ec2types.InstanceTypeOffering) string {
		return aws.ToString(offering.Location)
	})
	return convert(zones, model.Distinct)
}, "ec2:DescribeInstanceTypeOfferings")

// ImageArchitectures gives an image's by its id, or "" if EC2 does not list the image.
var ImageArchitectures = prerequisite(func(ctx context.Context, c AWS, id string) Fact[ec2types.ArchitectureType] {
	return convert(c.DescribeImages(ctx, id), func(images []ec2types.Image) ec2types.ArchitectureType {
		if len(images) == 0 {
			return ""
		}
		return ec2types.ArchitectureType(images[0].Architecture)
	})
}, "ec2:DescribeImages")
