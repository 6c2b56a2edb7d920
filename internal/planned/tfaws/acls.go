package tfaws

import (
	"cmp"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

const defaultACLType = "aws_default_network_acl"

func (d *describer) hideACLs(r *tfplan.Resource) {
	d.changes.ACLsHidden = cmp.Or(d.changes.ACLsHidden, r.Address)
}

func (d *describer) acl(id string) *planned.ACL {
	if d.changes.ACLs[id] == nil {
		d.changes.ACLs[id] = &planned.ACL{}
	}
	return d.changes.ACLs[id]
}

func (d *describer) addACLs() {
	for _, r := range d.changed(networkACLs.Type, defaultACLType) {
		if !r.Exists() {
			d.hideACLs(r)
			continue
		}
		d.addACL(r)
	}
	for _, r := range d.changed("aws_network_acl_rule") {
		id := d.idOf(r.Get("network_acl_id"), networkACLs)
		if id == "" || r.Action != tfplan.Create {
			d.hideACLs(r)
			continue
		}
		d.addACLEntry(id, r.Get(), r.Get("egress").Bool(), "rule_number", "rule_action")
	}
	for _, r := range d.changed("aws_network_acl_association") {
		subnet, id := d.idOf(r.Get("subnet_id"), subnets), d.idOf(r.Get("network_acl_id"), networkACLs)
		if subnet == "" || id == "" {
			d.hideACLs(r)
			continue
		}
		d.changes.ACLOf[subnet] = id
	}
}

func (d *describer) addACL(r *tfplan.Resource) {
	id := d.id(r, networkACLs)
	if r.Type == defaultACLType {
		id = cmp.Or(r.Get("default_network_acl_id").String(), id)
		d.vpc(d.vpcOf(r, "default_network_acl_id")).DefaultACL = id
	}
	d.acl(id).Replaced = true
	for _, direction := range []string{"ingress", "egress"} {
		rules := r.Get(direction)
		if rules.Unknown() && len(rules.Elements()) == 0 && !rules.LeftToProvider() {
			d.hideACLs(r)
		}
		for _, rule := range rules.Elements() {
			d.addACLEntry(id, rule, direction == "egress", "rule_no", "action")
		}
	}
	if r.Get("subnet_ids").LeftToProvider() {
		return
	}
	ids, exact := d.idsOf(r.Get("subnet_ids"), subnets)
	if !exact {
		d.hideACLs(r)
	}
	for _, subnet := range ids {
		d.changes.ACLOf[subnet] = id
	}
}

// addACLEntry takes a range that is not known yet for everything if the rule allows it, and for nothing if it denies it.
func (d *describer) addACLEntry(acl string, rule tfplan.Value, egress bool, number, action string) {
	entry := ec2types.NetworkAclEntry{
		Egress:     &egress,
		RuleNumber: new(int32(rule.Get(number).Int())),
		RuleAction: ec2types.RuleAction(rule.Get(action).String()),
		Protocol:   new(rule.Get("protocol").String()),
		CidrBlock:  new(rule.Get("cidr_block").String()),
		PortRange:  &ec2types.PortRange{From: new(int32(rule.Get("from_port").Int())), To: new(int32(rule.Get("to_port").Int()))},
	}
	if rule.Get("cidr_block").Unknown() && entry.RuleAction == ec2types.RuleActionAllow {
		entry.CidrBlock = new("0.0.0.0/0")
	}
	d.acl(acl).Added = append(d.acl(acl).Added, entry)
}
