package input

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"
)

// TemplateSettings are those of a launch template that bear on a managed node group.
type TemplateSettings struct {
	Image, InstanceType string
	// NamesSubnet and NamesProfile are set for what only EKS may choose.
	NamesSubnet, NamesProfile bool
	PublicIP                  bool
	// Reserved is set if its instances come from a capacity reservation.
	Reserved bool
	// HopLimit is zero if it is not set.
	HopLimit int
	// Keys encrypt its volumes. Encrypted is set if one asks for encryption with the account's default key.
	Keys      []string
	Encrypted bool
}

// Templates gives the settings of a version of a launch template, or nil.
var Templates = prerequisite(func(ctx context.Context, c AWS, t LaunchTemplate) Fact[*TemplateSettings] {
	return convert(c.DescribeLaunchTemplateVersions(ctx, t.ID, t.Version), templateSettingsOf)
}, "ec2:DescribeLaunchTemplateVersions")

func templateSettingsOf(versions []ec2types.LaunchTemplateVersion) *TemplateSettings {
	if len(versions) == 0 || versions[0].LaunchTemplateData == nil {
		return nil
	}
	data := versions[0].LaunchTemplateData
	settings := &TemplateSettings{
		Image:        aws.ToString(data.ImageId),
		InstanceType: string(data.InstanceType),
		Reserved: data.CapacityReservationSpecification != nil &&
			data.CapacityReservationSpecification.CapacityReservationTarget != nil,
	}
	if data.IamInstanceProfile != nil {
		settings.NamesProfile = firstOf(data.IamInstanceProfile.Arn, data.IamInstanceProfile.Name) != ""
	}
	if data.MetadataOptions != nil {
		settings.HopLimit = int(aws.ToInt32(data.MetadataOptions.HttpPutResponseHopLimit))
	}
	for _, network := range data.NetworkInterfaces {
		settings.NamesSubnet = settings.NamesSubnet || aws.ToString(network.SubnetId) != ""
		settings.PublicIP = settings.PublicIP || aws.ToBool(network.AssociatePublicIpAddress)
	}
	for _, mapping := range data.BlockDeviceMappings {
		volume := cmp.Or(mapping.Ebs, &ec2types.LaunchTemplateEbsBlockDevice{})
		if aws.ToString(volume.KmsKeyId) != "" {
			settings.Keys = append(settings.Keys, *volume.KmsKeyId)
		} else if aws.ToBool(volume.Encrypted) {
			settings.Encrypted = true
		}
	}
	return settings
}

// DefaultVolumeKey is the key of volumes that name none. It takes whether they ask for encryption, and gives "" if they get none.
var DefaultVolumeKey = prerequisite(func(ctx context.Context, c AWS, encrypted bool) Fact[string] {
	if !encrypted {
		byDefault := c.GetEbsEncryptionByDefault(ctx)
		if !byDefault.Value {
			return Fact[string]{Source: byDefault.Source}
		}
	}
	return c.GetEbsDefaultKmsKeyID(ctx)
}, "ec2:GetEbsEncryptionByDefault", "ec2:GetEbsDefaultKmsKeyId")

// AutoScalingRole is the name of the role with which Auto Scaling starts a managed node group's instances.
const AutoScalingRole = "AWSServiceRoleForAutoScaling"

// Key is a KMS key.
type Key struct {
	State kmstypes.KeyState
	// AdmitsAutoScaling is set if its policy or a grant may let AutoScalingRole use it.
	AdmitsAutoScaling Fact[bool]
}

// KeyUse is a key's id, ARN or alias, and the account that uses it.
type KeyUse struct{ Key, Account string }

// Keys gives nil for a key that does not exist.
var Keys = prerequisite(readKey, "kms:DescribeKey", "kms:GetKeyPolicy", "kms:ListGrants")

func readKey(ctx context.Context, c AWS, use KeyUse) Fact[*Key] {
	usable := &Key{State: kmstypes.KeyStateEnabled, AdmitsAutoScaling: Known(true)}
	if strings.HasSuffix(use.Key, "alias/aws/ebs") {
		// AWS makes this key when it is first used.
		return Known(usable)
	}
	return convert(c.DescribeKey(ctx, use.Key), func(found *kmstypes.KeyMetadata) *Key {
		switch {
		case found == nil:
			return nil
		case found.KeyManager == kmstypes.KeyManagerTypeAws:
			return usable
		}
		return &Key{State: found.KeyState, AdmitsAutoScaling: admitsAutoScaling(ctx, c, aws.ToString(found.Arn), use.Account)}
	})
}

func admitsAutoScaling(ctx context.Context, c AWS, key, account string) Fact[bool] {
	admitted := convert(c.GetKeyPolicy(ctx, key), func(document *string) bool {
		var policy struct{ Statement oneOrMany[policyStatement] }
		// A policy that cannot be read gets the benefit of the doubt.
		return json.Unmarshal([]byte(aws.ToString(document)), &policy) != nil || slices.ContainsFunc(policy.Statement, mayAdmitAutoScaling)
	})
	if !admitted.OK() || admitted.Value {
		return admitted
	}
	parsed, _ := arn.Parse(key)
	role := arn.ARN{
		Partition: parsed.Partition,
		Service:   "iam",
		AccountID: account,
		Resource:  "role/aws-service-role/autoscaling.amazonaws.com/" + AutoScalingRole,
	}
	return convert(c.ListGrants(ctx, key, role.String()), func(grants []kmstypes.GrantListEntry) bool { return len(grants) > 0 })
}

// mayAdmitAutoScaling does not count the account as a principal, since no IAM policy can be attached to a service-linked role.
func mayAdmitAutoScaling(s policyStatement) bool {
	principals := string(s.Principal)
	return s.Effect == "Allow" && (strings.Contains(principals, AutoScalingRole) || strings.Contains(principals, `"*"`))
}
