package tfplan

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Value is an attribute, or a part of one. A value that is null, unknown or of another type reads as the zero value.
type Value struct {
	resource *Resource
	path     []string
	// These are JSON of one shape: the value, and the trees that mark its unknown and its sensitive parts with true.
	known, unknown, sensitive any
}

func stateValue(r *Resource, state *tfjson.StateResource) Value {
	value := Value{resource: r, known: state.AttributeValues}
	if json.Unmarshal(state.SensitiveValues, &value.sensitive) != nil {
		value.sensitive = nil
	}
	return value
}

// Name is the value's path, such as vpc_config.subnet_ids.
func (v Value) Name() string { return strings.Join(v.path, ".") }

// Get returns a member. A path leads through the first element of each list.
func (v Value) Get(path ...string) Value {
	for _, name := range path {
		if _, isList := v.known.([]any); isList {
			v = v.element(0)
		}
		v.path = append(slices.Clip(v.path), name)
		v.known, v.unknown, v.sensitive = memberOf(v.known, name), memberOf(v.unknown, name), memberOf(v.sensitive, name)
	}
	return v
}

// memberOf passes a mark on to what is inside the marked value.
func memberOf(node any, name string) any {
	if object, ok := node.(map[string]any); ok {
		return object[name]
	}
	return markOf(node)
}

func elementOf(node any, i int) any {
	if list, ok := node.([]any); ok && i < len(list) {
		return list[i]
	}
	return markOf(node)
}

func markOf(node any) any {
	if node == true {
		return true
	}
	return nil
}

func (v Value) element(i int) Value {
	v.known, v.unknown, v.sensitive = elementOf(v.known, i), elementOf(v.unknown, i), elementOf(v.sensitive, i)
	return v
}

// Elements returns those of a list, a set, or the blocks of one type.
func (v Value) Elements() []Value {
	list, _ := v.known.([]any)
	elements := make([]Value, len(list))
	for i := range list {
		elements[i] = v.element(i)
	}
	return elements
}

func (v Value) keys() []string {
	object, _ := v.known.(map[string]any)
	return slices.Sorted(maps.Keys(object))
}

// Unknown reports whether the value, or any part of it, is known only after the apply.
func (v Value) Unknown() bool { return hasMark(v.unknown) }

// Sensitive reports whether the value, or any part of it, is sensitive.
func (v Value) Sensitive() bool { return hasMark(v.sensitive) }

func hasMark(node any) bool {
	switch node := node.(type) {
	case []any:
		return slices.ContainsFunc(node, hasMark)
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(node)), hasMark)
	}
	return node == true
}

// Null reports whether the value is known to be unset.
func (v Value) Null() bool { return v.known == nil && !v.Unknown() }

// String adds a sensitive value to the plan's Secrets.
func (v Value) String() string {
	text, _ := v.known.(string)
	v.noteSecret(text)
	return text
}

func (v Value) noteSecret(text string) {
	if text != "" && v.sensitive == true {
		v.resource.plan.secrets.Insert(text)
	}
}

// Bool returns a boolean.
func (v Value) Bool() bool { return v.known == true }

// Int returns a number.
func (v Value) Int() int {
	number, _ := v.known.(float64)
	return int(number)
}

// Strings returns the known strings of a list or a set.
func (v Value) Strings() []string {
	var texts []string
	for _, element := range v.Elements() {
		text := element.String()
		if text != "" {
			texts = append(texts, text)
		}
	}
	return texts
}

// Map returns the known members of a map of strings.
func (v Value) Map() map[string]string {
	members := map[string]string{}
	for _, key := range v.keys() {
		v.noteSecret(key)
		members[key] = v.Get(key).String()
	}
	return members
}

// ids returns every string inside the value that is a prefix and then hexadecimal digits.
func (v Value) ids(prefix string) []string {
	text, _ := v.known.(string)
	digits, ok := strings.CutPrefix(text, prefix)
	if ok && digits != "" && strings.Trim(digits, "0123456789abcdef") == "" {
		return []string{v.String()}
	}
	var found []string
	for _, element := range v.Elements() {
		found = append(found, element.ids(prefix)...)
	}
	for _, key := range v.keys() {
		found = append(found, v.Get(key).ids(prefix)...)
	}
	return found
}
