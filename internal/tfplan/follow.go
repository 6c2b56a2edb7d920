package tfplan

import (
	"cmp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
)

// Link follows the value's expression to the targets that it refers to.
func (v Value) Link(target Target) Link {
	r := v.resource
	expressions := expressionsAt(r.block.config.Expressions, v.path)
	if len(expressions) == 0 {
		return lostIn(r.module)
	}
	return r.plan.followAll(r.scope(), expressions, target)
}

// Configured reports whether the value has an expression. One in a dynamic block has none.
func (v Value) Configured() bool {
	return len(expressionsAt(v.resource.block.config.Expressions, v.path)) > 0
}

// LeftToProvider reports whether an argument is unknown only because it is not set, or is set to null. It is for arguments
// that the provider computes, outside dynamic blocks.
func (v Value) LeftToProvider() bool {
	return v.unknown == true && (!v.Configured() || v.Link(Target{}).empty())
}

// Infer returns the resource that a single value must refer to where one module's local or dynamic block hides the link, or nil.
// It is the only one of the type that is made or changed in that module and below it, or else the only one with the value's own key.
func (v Value) Infer(target Target) *Resource {
	link := v.Link(target)
	if len(link.lostIn) != 1 {
		return nil
	}
	own := v.resource
	candidates := slices.DeleteFunc(own.plan.OfType(target.Type), func(other *Resource) bool {
		return !other.module.within(link.lostIn[0]) || other.Action == Keep || other.Action == Delete
	})
	if len(candidates) > 1 && own.key != "" {
		ofOneBlock := sameBlock(candidates)
		candidates = slices.DeleteFunc(candidates, func(other *Resource) bool {
			return !ofOneBlock || other.module != own.module || other.key != own.key || own.block.config.ForEachExpression == nil
		})
	}
	if len(candidates) != 1 {
		return nil
	}
	return candidates[0]
}

// scope is where an expression stands: in a module, and in the resource or the module call that gives each and count their meaning.
type scope struct {
	module  *module
	key     string
	forEach *tfjson.Expression
	// instances is how many that resource or module call has.
	instances int
}

func (r *Resource) scope() scope {
	config := r.block.config
	return scope{r.module, r.key, config.ForEachExpression, len(r.module.resources[config.Address])}
}

type linkKey struct {
	scope      scope
	expression *tfjson.Expression
	target     Target
}

func (p *Plan) followAll(s scope, expressions []*tfjson.Expression, target Target) Link {
	var link Link
	for _, e := range expressions {
		link = link.or(p.follow(s, e, target))
	}
	return link
}

func (p *Plan) follow(s scope, e *tfjson.Expression, target Target) Link {
	if e == nil || e.ExpressionData == nil {
		return Link{}
	}
	key := linkKey{s, e, target}
	link, ok := p.links[key]
	if !ok {
		// This ends a cycle, which only a damaged plan has.
		p.links[key] = Link{Lost: true}
		link = p.followReferences(s, e, referencesOf(e), target).or(p.existing(Value{known: e.ConstantValue}, target))
		p.links[key] = link
	}
	return link
}

// followReferences joins what the references of one expression lead to. Resources and outputs alone are taken to be used together,
// as in a list. A variable or a local beside them may be a condition or a filter.
func (p *Plan) followReferences(s scope, e *tfjson.Expression, refs []reference, target Target) Link {
	var link Link
	indexed, conditional := false, false
	for _, ref := range refs {
		switch ref.root() {
		case "count", "each":
			indexed = indexed || ref.is("count", "index") || ref.is("each", "key")
			conditional = conditional || ref.is("each", "value")
		case "var", "local":
			conditional = true
		}
	}
	leavesOut := false
	for _, ref := range refs {
		found := p.followReference(s, ref, target)
		use := usage{read: true}
		if found.hasList() || (len(found.Choices) > 0 && len(refs) > 1) {
			use = usageOf(s.module.definition.syntaxOf(e), ref)
		}
		leavesOut = leavesOut || use.picks || use.alternative
		found = found.through(use)
		direct := !slices.Contains([]string{"var", "local", "each"}, ref.root())
		switch {
		case indexed && ref.root() != "each":
			// Fewer instances than members may be meant for the later ones, as with count.index + 2.
			found = found.change(func(c *Choice) { c.Unread = c.Unread || (!use.read && c.size() > s.instances) }).instance(s.key)
		case direct && conditional:
			found = found.change(func(c *Choice) { c.Partial = true })
		}
		if !use.read {
			found = found.change(func(c *Choice) { c.Unread = c.Unread || c.size() > 1 })
		}
		link = link.or(found)
	}
	if conditional || len(refs) < 2 || len(link.Choices) < 2 {
		return link
	}
	return link.joined().change(func(c *Choice) { c.Picked = c.Picked || leavesOut })
}

func (p *Plan) followReference(s scope, ref reference, target Target) Link {
	switch ref.root() {
	case "local":
		return lostIn(s.module)
	case "var":
		return member(p.followVariable(s.module, ref[1].name, target), ref[2:])
	case "module":
		return p.followModule(s, ref, target)
	case "each":
		if ref.is("each", "value") {
			return p.followEach(s, target)
		}
		return Link{}
	case "count", "path", "terraform":
		return Link{}
	}
	name, rest := ref.cutResource()
	key, rest := rest.cutKey()
	var link Link
	for _, r := range s.module.resources[name] {
		if r.Exists() && (key == "" || r.key == key) {
			link = link.or(p.followAttribute(r, rest, target))
		}
	}
	return link.joined()
}

// member narrows a link to the part of a variable or an output that the rest of a reference names.
func member(link Link, rest reference) Link {
	key, rest := rest.cutKey()
	switch {
	case key != "":
		return link.instance(key)
	case len(rest) > 0:
		return link.indirect()
	}
	return link
}

func (p *Plan) followVariable(m *module, name string, target Target) Link {
	if m.parent == nil {
		return p.existing(p.variable(name), target)
	}
	call := m.definition.call
	caller := scope{m.parent, m.key, call.ForEachExpression, len(m.parent.children[m.name])}
	return p.follow(caller, call.Expressions[name], target)
}

func (p *Plan) followModule(s scope, ref reference, target Target) Link {
	key, rest := ref[2:].cutKey()
	var link Link
	for _, child := range s.module.children[ref[1].name] {
		if key != "" && child.key != key {
			continue
		}
		for _, output := range child.definition.outputs(rest) {
			link = link.or(p.follow(scope{module: child}, output.Expression, target))
		}
	}
	if len(rest) == 0 {
		return link.joined().indirect()
	}
	return member(link, rest[1:])
}

// followEach follows each.value. A local beside other references in for_each is taken for a condition, such as local.create.
func (p *Plan) followEach(s scope, target Target) Link {
	refs := referencesOf(s.forEach)
	others := slices.DeleteFunc(slices.Clone(refs), func(ref reference) bool { return ref.root() == "local" })
	if len(others) == 0 {
		return p.follow(scope{module: s.module}, s.forEach, target).indirect()
	}
	link := p.followReferences(scope{module: s.module}, s.forEach, others, target)
	if len(refs) == 1 && refs[0].root() != "var" {
		return link.instance(s.key)
	}
	return link.indirect().change(func(c *Choice) { c.Own = s.instances == 1 })
}

// followAttribute follows a reference to a resource: the target itself, or one that was given the target, as time_sleep is.
func (p *Plan) followAttribute(r *Resource, rest reference, target Target) Link {
	path := rest.names()
	value := r.Get(path...)
	if r.Type == "terraform_data" && rest.root() == "output" {
		path = []string{"input"}
	}
	given := expressionsAt(r.block.config.Expressions, path)
	switch {
	case r.Type == target.Type, target.Type == "" && value.Unknown():
		return Link{Choices: []Choice{{Resources: []*Resource{r}}}}
	case !value.Unknown() && len(path) == 0 && r.Type != "data."+target.Type:
		return p.existing(value, target).indirect()
	case !value.Unknown():
		return p.existing(value, target)
	case strings.HasPrefix(r.Type, "data."):
		return Link{Lost: len(path) == 0 || strings.Contains(r.Type, strings.TrimPrefix(target.Type, "aws_")) || len(given) > 0}
	case len(path) == 0:
		return p.followAll(r.scope(), given, target).indirect()
	}
	return p.followAll(r.scope(), given, target)
}

// existing returns the ids of targets in a known value.
func (p *Plan) existing(value Value, target Target) Link {
	if target.Prefix == "" {
		return Link{}
	}
	value.resource = cmp.Or(value.resource, &Resource{plan: p})
	ids := appendNew(nil, value.ids(target.Prefix)...)
	if len(ids) == 0 {
		return Link{}
	}
	return Link{Choices: []Choice{{IDs: ids}}}
}
