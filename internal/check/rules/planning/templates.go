package planning

import (
	"fmt"

	kmstypes "github.com/aws/aws-sdk-go-v2/service/kms/types"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/input"
)

const customAMIType = "CUSTOM"

// checkTemplate reports what a node group and its launch template must not both have, or both lack.
func (g *group) checkTemplate() {
	spec, template := g.spec, g.template
	if g.New() && spec.HasTemplate && spec.HasDiskSize {
		g.invalid("disk_size is set beside launch_template", "leave it out, and set volume_size in the template's block_device_mappings.")
	}
	if g.New() && spec.HasTemplate && spec.HasRemoteAccess {
		g.invalid("remote_access is set beside launch_template", "leave it out, and set key_name and the security groups in the template.")
	}
	if template == nil || !g.Sends("launch_template") {
		return
	}
	if template.NamesSubnet {
		g.invalid("launch_template names a subnet in network_interfaces", "take subnet_id out of the template, and set subnet_ids here.")
	}
	if template.NamesProfile {
		g.invalid("launch_template has an iam_instance_profile", "take it out of the template. EKS makes one from node_role_arn.")
	}
	if !g.New() {
		return
	}
	if template.InstanceType != "" && len(spec.InstanceTypes) > 0 {
		g.invalid("instance_types is set, and so is the launch template's instance_type", "leave out one of the two.")
	}
	switch {
	case spec.AMIType == customAMIType && template.Image == "":
		g.invalid("ami_type is CUSTOM, and no launch template names an image", "set image_id in a launch template, or leave ami_type out.")
	case template.Image == "":
	case spec.AMIType != "" && spec.AMIType != customAMIType:
		g.invalid(fmt.Sprintf("ami_type is %s, and the launch template names an image", spec.AMIType), "leave ami_type out.")
	case spec.Version != "" || spec.ReleaseVersion != "":
		g.invalid("version or release_version is set, and the launch template names an image", "leave both out.")
	}
}

// checkVolumeKeys reports a KMS key with which Auto Scaling cannot make the nodes' volumes.
func (g *group) checkVolumeKeys() {
	if g.template == nil || !g.Sends("launch_template") {
		return
	}
	for _, key := range g.template.Keys {
		g.checkVolumeKey(key, "launch_template encrypts volumes with "+key)
	}
	if len(g.template.Keys) > 0 && !g.template.Encrypted {
		return
	}
	usual := check.Get(g.Pass, input.DefaultVolumeKey, g.template.Encrypted)
	if g.has("volume key", usual.Source) && usual.Value != "" {
		g.checkVolumeKey(usual.Value, "launch_template names no KMS key, so volumes get the account's default, "+usual.Value)
	}
}

func (g *group) checkVolumeKey(id, subject string) {
	f := fault{code: codes.NodeGroupConfigInvalid, stage: failsLater, shared: true}
	key := check.Get(g.Pass, input.Keys, input.KeyUse{Key: id, Account: g.Plan.Location.Account})
	switch {
	case !g.has("volume key", key.Source):
		return
	case key.Value == nil:
		f.summary, f.remedy = subject+", which does not exist", "name a key of this region."
	case key.Value.State != kmstypes.KeyStateEnabled:
		f.summary, f.remedy = fmt.Sprintf("%s, which is %s", subject, key.Value.State), "enable the key, or name another."
	case !g.checks("volume key", key.Value.AdmitsAutoScaling.Source) || key.Value.AdmitsAutoScaling.Value:
		return
	default:
		f.summary = subject + ", which Auto Scaling may not use"
		f.evidence = []string{"Neither the key's policy nor a grant names the role " + input.AutoScalingRole + "."}
		f.remedy = "in the key's policy, allow that role kms:Encrypt, kms:Decrypt, kms:ReEncrypt*, kms:GenerateDataKey*, " +
			"kms:DescribeKey and kms:CreateGrant."
	}
	g.report(f)
}

// checkHopLimit reports a release that must ask instance metadata for its VPC, on a new cluster whose nodes keep pods from it.
func (c *cluster) checkHopLimit() {
	if !c.New() || len(c.Plan.Clusters) > 1 || len(c.NodeGroups) == 0 || c.OtherCompute != "" {
		return
	}
	for _, release := range c.MetadataReaders {
		for _, group := range c.NodeGroups {
			if group.Template.ID == "" {
				return
			}
			template := check.Get(c.Pass, input.Templates, group.Template).Value
			if template == nil || template.HopLimit != 1 {
				return
			}
		}
		c.part(release, check.Workloads).report(fault{
			code:    codes.AddonConfigInvalid,
			stage:   failsLater,
			summary: "values and set have no vpcId, and the controller cannot learn it from instance metadata",
			evidence: []string{
				"The launch template of every node group has http_put_response_hop_limit = 1, which keeps pods from the metadata.",
			},
			remedy: "set the chart's vpcId and region.",
		})
	}
}
