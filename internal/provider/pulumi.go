package provider

import (
	"regexp"

	"github.com/hashicorp/terraform-plugin-framework/types"
)

// pulumiBridge is what Pulumi gives as its Terraform version.
const pulumiBridge = "pulumi-terraform-bridge"

// Pulumi fills in any unset argument that is called name, with the resource's
// own name and seven random hex digits.
var pulumiAutoName = regexp.MustCompile(`-[0-9a-f]{7}$`)

// asWritten undoes that for CoreDNS, whose name picks an object that exists and
// must be searched for when the user gave none.
func (s *settings) asWritten(m mendModel) mendModel {
	if s != nil && s.underPulumi && pulumiAutoName.MatchString(m.Name.ValueString()) {
		m.Name = types.StringNull()
	}
	return m
}
