package tfplan

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
)

// definition is the configuration of a module, which all its instances share.
type definition struct {
	config *tfjson.ConfigModule
	// parent and call are nil for the root module.
	parent   *definition
	call     *tfjson.ModuleCall
	blocks   map[string]*block
	children map[string]*definition
	// dir has the module's source, if that was found. syntax is nil until it has been parsed.
	dir    string
	syntax map[*tfjson.Expression]hclsyntax.Expression
}

// block is a resource or data block.
type block struct {
	config     *tfjson.ConfigResource
	definition *definition
}

func newDefinition(config *tfjson.ConfigModule, parent *definition, call *tfjson.ModuleCall) *definition {
	d := &definition{
		config:   cmp.Or(config, &tfjson.ConfigModule{}),
		parent:   parent,
		call:     call,
		blocks:   map[string]*block{},
		children: map[string]*definition{},
	}
	for _, resource := range d.config.Resources {
		if resource != nil {
			d.blocks[resource.Address] = &block{resource, d}
		}
	}
	for name, call := range d.config.ModuleCalls {
		if call != nil {
			d.children[name] = newDefinition(call.Module, d, call)
		}
	}
	return d
}

// block returns an empty one for a resource that the configuration no longer has.
func (d *definition) block(name string) *block {
	return cmp.Or(d.blocks[name], &block{&tfjson.ConfigResource{}, d})
}

func (d *definition) child(name string) *definition {
	if d.children[name] == nil {
		d.children[name] = newDefinition(nil, d, &tfjson.ModuleCall{})
	}
	return d.children[name]
}

// outputs returns those that the rest of a reference to the module leads to: one by its name, or else all.
func (d *definition) outputs(rest reference) []*tfjson.ConfigOutput {
	var outputs []*tfjson.ConfigOutput
	for _, name := range slices.Sorted(maps.Keys(d.config.Outputs)) {
		output := d.config.Outputs[name]
		if output != nil && (len(rest) == 0 || name == rest.root()) {
			outputs = append(outputs, output)
		}
	}
	return outputs
}

// module is one instance of a module.
type module struct {
	definition *definition
	parent     *module
	name, key  string
	// resources are by the address of their block, and children by the name of their call.
	resources map[string][]*Resource
	children  map[string][]*module
}

func newModule(d *definition) *module {
	return &module{definition: d, resources: map[string][]*Resource{}, children: map[string][]*module{}}
}

func (m *module) within(outer *module) bool {
	return m == outer || (m.parent != nil && m.parent.within(outer))
}

func (m *module) child(name, key string) *module {
	i := slices.IndexFunc(m.children[name], func(child *module) bool { return child.key == key })
	if i >= 0 {
		return m.children[name][i]
	}
	child := newModule(m.definition.child(name))
	child.parent, child.name, child.key = m, name, key
	m.children[name] = append(m.children[name], child)
	return child
}

// reference is an address or a reference, such as module.vpc.private_subnets[0].
type reference []step

type step struct {
	name string
	// isKey is set for a step in brackets.
	isKey bool
}

var stepPattern = regexp.MustCompile(`\[("(?:[^"\\]|\\.)*"|\d+)\]|[^.\[\]]+`)

func parseReference(text string) reference {
	var ref reference
	for _, name := range stepPattern.FindAllString(text, -1) {
		key, isKey := strings.CutPrefix(name, "[")
		key = strings.TrimSuffix(key, "]")
		if unquoted, err := strconv.Unquote(key); err == nil {
			key = unquoted
		}
		ref = append(ref, step{key, isKey})
	}
	return ref
}

func (r reference) root() string {
	if len(r) == 0 {
		return ""
	}
	return r[0].name
}

func (r reference) is(first, second string) bool {
	return len(r) > 1 && r[0].name == first && r[1].name == second
}

// cutKey returns the instance key at the start, or "", and what follows it.
func (r reference) cutKey() (string, reference) {
	if len(r) > 0 && r[0].isKey {
		return r[0].name, r[1:]
	}
	return "", r
}

// cutResource returns the address of the block at the start, and what follows it.
func (r reference) cutResource() (string, reference) {
	length := 2
	if r.root() == "data" {
		length = 3
	}
	length = min(length, len(r))
	return strings.Join(r[:length].names(), "."), r[length:]
}

// names leaves out the keys.
func (r reference) names() []string {
	var names []string
	for _, s := range r {
		if !s.isKey {
			names = append(names, s.name)
		}
	}
	return names
}

// referencesOf returns the longest references of an expression. Terraform lists each with all its prefixes.
func referencesOf(e *tfjson.Expression) []reference {
	if e == nil || e.ExpressionData == nil {
		return nil
	}
	var refs []reference
	for i, text := range e.References {
		isPrefix := slices.ContainsFunc(e.References, func(other string) bool {
			rest, ok := strings.CutPrefix(other, text)
			return ok && (strings.HasPrefix(rest, ".") || strings.HasPrefix(rest, "["))
		})
		ref := parseReference(text)
		if !isPrefix && len(ref) > 1 && !slices.Contains(e.References[:i], text) {
			refs = append(refs, ref)
		}
	}
	return refs
}

// expressionsAt returns the expressions that give the value at a path, in any of the blocks on the way. With no path it returns all.
// A dynamic block has none in a plan.
func expressionsAt(expressions map[string]*tfjson.Expression, path []string) []*tfjson.Expression {
	var found []*tfjson.Expression
	for _, name := range slices.Sorted(maps.Keys(expressions)) {
		e := expressions[name]
		if e == nil || e.ExpressionData == nil || (len(path) > 0 && name != path[0]) {
			continue
		}
		if e.NestedBlocks == nil {
			found = append(found, e)
		}
		for _, nested := range e.NestedBlocks {
			found = append(found, expressionsAt(nested, path[min(1, len(path)):])...)
		}
	}
	return found
}
