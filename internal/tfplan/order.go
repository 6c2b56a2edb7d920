package tfplan

import (
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// ancestry is all that a block waits for. Terraform orders blocks, not their instances.
type ancestry struct {
	blocks sets.Set[*block]
	// viaLocal is set if a local is referred to on the way, which may wait for more.
	viaLocal bool

	expressions sets.Set[*tfjson.Expression]
	modules     sets.Set[*definition]
}

// WaitsFor reports whether the plan shows that Terraform makes other before r.
func (r *Resource) WaitsFor(other *Resource) bool { return r.ancestry().blocks.Has(other.block) }

// RefersToLocal reports whether r may wait for more than the plan shows.
func (r *Resource) RefersToLocal() bool { return r.ancestry().viaLocal }

func (r *Resource) ancestry() *ancestry {
	a := r.plan.ancestors[r.block]
	if a == nil {
		a = &ancestry{blocks: sets.New[*block](), expressions: sets.New[*tfjson.Expression](), modules: sets.New[*definition]()}
		a.addNeedsOf(r.block)
		r.plan.ancestors[r.block] = a
	}
	return a
}

func (a *ancestry) addBlock(b *block) {
	if b != nil && !a.blocks.Has(b) {
		a.blocks.Insert(b)
		a.addNeedsOf(b)
	}
}

func (a *ancestry) addNeedsOf(b *block) {
	c := b.config
	a.addExpressions(b.definition, c.CountExpression, c.ForEachExpression)
	a.addExpressions(b.definition, expressionsAt(c.Expressions, nil)...)
	a.addDependsOn(b.definition, c.DependsOn)
	a.addCalls(b.definition)
}

// addCalls adds what a module's instances wait for as a whole.
func (a *ancestry) addCalls(d *definition) {
	for ; d.parent != nil && !a.modules.Has(d); d = d.parent {
		a.modules.Insert(d)
		a.addExpressions(d.parent, d.call.CountExpression, d.call.ForEachExpression)
		a.addDependsOn(d.parent, d.call.DependsOn)
	}
}

func (a *ancestry) addExpressions(d *definition, expressions ...*tfjson.Expression) {
	for _, e := range slices.DeleteFunc(expressions, a.expressions.Has) {
		a.expressions.Insert(e)
		for _, ref := range referencesOf(e) {
			a.addReference(d, ref)
		}
	}
}

func (a *ancestry) addReference(d *definition, ref reference) {
	switch ref.root() {
	case "local":
		a.viaLocal = true
	case "var":
		if d.parent != nil {
			a.addExpressions(d.parent, d.call.Expressions[ref[1].name])
		}
	case "module":
		child := d.child(ref[1].name)
		_, rest := ref[2:].cutKey()
		if len(rest) == 0 {
			a.addModule(child)
		}
		a.addCalls(child)
		for _, output := range child.outputs(rest) {
			a.addExpressions(child, output.Expression)
			a.addDependsOn(child, output.DependsOn)
		}
	default:
		name, _ := ref.cutResource()
		a.addBlock(d.blocks[name])
	}
}

func (a *ancestry) addDependsOn(d *definition, addresses []string) {
	for _, address := range addresses {
		ref := parseReference(address)
		if len(ref) > 1 {
			a.addReference(d, ref)
		}
	}
}

func (a *ancestry) addModule(d *definition) {
	for _, b := range d.blocks {
		a.addBlock(b)
	}
	for _, child := range d.children {
		a.addModule(child)
	}
}
