package tfaws

import (
	"cmp"
	"strconv"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/tfplan"
)

// templateOf names the launch template of a node group. The version that the plan has gets a placeholder.
func (d *describer) templateOf(group *tfplan.Resource) input.LaunchTemplate {
	block := group.Get("launch_template")
	id, name, version := block.Get("id").String(), block.Get("name").String(), block.Get("version")
	var template *tfplan.Resource
	if id == "" && name == "" {
		template = cmp.Or(block.Get("name").Link(templates).One(), d.linkedOrOnly(block.Get("id"), templates))
	}
	for _, r := range d.remaining(templates.Type) {
		if (id != "" && r.Get("id").String() == id) || (id == "" && name != "" && r.Get("name").String() == name) {
			template = r
		}
	}
	switch {
	case template != nil && usesLatest(template, version):
		id := d.placeholder(template, "lt-")
		d.changes.Templates[id] = d.templateData(template)
		return input.LaunchTemplate{ID: id}
	case version.Unknown():
		return input.LaunchTemplate{}
	}
	return input.LaunchTemplate{ID: cmp.Or(id, name), Version: version.String()}
}

func usesLatest(template *tfplan.Resource, version tfplan.Value) bool {
	latest := strconv.Itoa(template.Get("latest_version").Int())
	return template.New() || version.Unknown() || version.String() == "$Latest" || version.String() == latest
}

// textOf returns an argument of r, or a placeholder if it is unknown.
func (d *describer) textOf(r *tfplan.Resource, value tfplan.Value) *string {
	if value.Unknown() {
		return new(d.changes.Placeholder("", "the "+value.Name()+" of "+r.Address))
	}
	return new(value.String())
}

func (d *describer) templateData(r *tfplan.Resource) ec2types.ResponseLaunchTemplateData {
	data := ec2types.ResponseLaunchTemplateData{
		ImageId:      d.textOf(r, r.Get("image_id")),
		InstanceType: ec2types.InstanceType(*d.textOf(r, r.Get("instance_type"))),
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecification{
			Arn:  d.textOf(r, r.Get("iam_instance_profile", "arn")),
			Name: d.textOf(r, r.Get("iam_instance_profile", "name")),
		},
		MetadataOptions: &ec2types.LaunchTemplateInstanceMetadataOptions{
			HttpPutResponseHopLimit: new(int32(r.Get("metadata_options", "http_put_response_hop_limit").Int())),
		},
	}
	if len(r.Get("capacity_reservation_specification", "capacity_reservation_target").Elements()) > 0 {
		data.CapacityReservationSpecification = &ec2types.LaunchTemplateCapacityReservationSpecificationResponse{
			CapacityReservationTarget: &ec2types.CapacityReservationTargetResponse{},
		}
	}
	for _, network := range r.Get("network_interfaces").Elements() {
		data.NetworkInterfaces = append(data.NetworkInterfaces, ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification{
			SubnetId:                 d.textOf(r, network.Get("subnet_id")),
			AssociatePublicIpAddress: new(mayBeTrue(network.Get("associate_public_ip_address"))),
		})
	}
	for _, mapping := range r.Get("block_device_mappings").Elements() {
		volume := &ec2types.LaunchTemplateEbsBlockDevice{
			KmsKeyId:  new(d.keyOf(r, mapping.Get("ebs", "kms_key_id"))),
			Encrypted: new(mapping.Get("ebs", "encrypted").String() == "true"),
		}
		data.BlockDeviceMappings = append(data.BlockDeviceMappings, ec2types.LaunchTemplateBlockDeviceMapping{Ebs: volume})
	}
	return data
}

// mayBeTrue reads one of the launch template's booleans, which are strings.
func mayBeTrue(value tfplan.Value) bool { return value.Unknown() || value.String() == "true" }
