package tfaws

import (
	"maps"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/planned"
	"terraform-provider-preflight/internal/tfplan"
)

func (d *describer) keyID(r *tfplan.Resource) string {
	if r.New() {
		return d.placeholder(r, "key-")
	}
	return r.Before("arn").String()
}

// keyOf returns the KMS key that an argument names. One that the plan does not show gets a placeholder that cannot be read.
func (d *describer) keyOf(r *tfplan.Resource, value tfplan.Value) string {
	if value.Unknown() {
		if linked := value.Link(keys).One(); linked != nil {
			return d.keyID(linked)
		}
		return *d.textOf(r, value)
	}
	text := value.String()
	for _, alias := range d.changed("aws_kms_alias") {
		if name := alias.Get("name").String(); name != "" && strings.HasSuffix(text, name) && r.Type != alias.Type {
			return d.keyOf(alias, alias.Get("target_key_id"))
		}
	}
	for _, key := range d.plan.OfType(keys.Type) {
		if text != "" && !key.New() && key.Before("key_id").String() == text {
			return d.keyID(key)
		}
	}
	return text
}

func (d *describer) key(id string) *planned.Key {
	if d.changes.Keys[id] == nil {
		d.changes.Keys[id] = &planned.Key{}
	}
	return d.changes.Keys[id]
}

// defaultKeyPolicy stands for the policy that KMS gives a key, which admits only the account.
const defaultKeyPolicy = `{"Statement": []}`

func (d *describer) addKeys() {
	d.changes.VolumesHidden = len(d.changed("aws_ebs_encryption_by_default", "aws_ebs_default_kms_key")) > 0
	for _, r := range d.changed(keys.Type) {
		key := d.key(d.keyID(r))
		key.New = r.New()
		key.Disabled = !r.Get("is_enabled").Bool() && !r.Get("is_enabled").Unknown()
		key.Policy = documentOf(r.Get("policy"))
		if r.Get("policy").LeftToProvider() {
			key.Policy = new(input.Known(new(defaultKeyPolicy)))
		}
	}
	for _, r := range d.changed("aws_kms_key_policy", "aws_kms_grant") {
		id := d.keyOf(r, r.Get("key_id"))
		affected := []*planned.Key{d.changes.Keys[id]}
		switch {
		case !r.Exists():
			continue
		case !planned.IsPlaceholder(id):
			affected = []*planned.Key{d.key(id)}
		case affected[0] == nil:
			affected = slices.Collect(maps.Values(d.changes.Keys))
		}
		grantee := r.Get("grantee_principal")
		for _, key := range affected {
			switch {
			case r.Type == "aws_kms_grant":
				key.Granted = key.Granted || grantee.Unknown() || strings.Contains(grantee.String(), input.AutoScalingRole)
			case len(affected) == 1:
				key.Policy = documentOf(r.Get("policy"))
			default:
				key.Policy = new(planned.Unknown[*string]())
			}
		}
	}
}
