package provider

import (
	"time"

	"github.com/hashicorp/terraform-plugin-framework/attr"
	"github.com/hashicorp/terraform-plugin-framework/types"
)

// collection is a list or a set.
type collection interface{ Elements() []attr.Value }

// stringSlice returns the known strings of a collection; nil for a null one.
func stringSlice(c collection) []string {
	var values []string
	for _, element := range c.Elements() {
		if s, ok := element.(types.String); ok && !s.IsNull() && !s.IsUnknown() {
			values = append(values, s.ValueString())
		}
	}
	return values
}

// stringMap returns the known strings of a map.
func stringMap(m types.Map) map[string]string {
	values := map[string]string{}
	for key, element := range m.Elements() {
		if s, ok := element.(types.String); ok && !s.IsNull() && !s.IsUnknown() {
			values[key] = s.ValueString()
		}
	}
	return values
}

// stringList is never null, so that configurations can take its length.
func stringList(values []string) types.List {
	elements := make([]attr.Value, len(values))
	for i, value := range values {
		elements[i] = types.StringValue(value)
	}
	return types.ListValueMust(types.StringType, elements)
}

// durationOr reads an argument that a duration validator has passed.
func durationOr(value types.String, unset time.Duration) time.Duration {
	d, err := time.ParseDuration(value.ValueString())
	if err != nil {
		return unset
	}
	return d
}
