package tfplan

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/gocty"
)

// usage is what an expression does with the value of one of its references.
type usage struct {
	// read is false if the source is missing, or is not that of the plan.
	read bool
	// picks is set if it may keep only some members, or take one by an index that is computed.
	picks bool
	// alternative is set if it may use another value instead, as a conditional or coalesce does.
	alternative bool
	// span is set if it keeps exactly those members, as slice does with constants.
	span *span
}

type span struct{ from, to int }

var (
	// keepingFunctions return every member of their arguments. Any function that is in neither list may pick.
	keepingFunctions = []string{
		"compact", "concat", "distinct", "flatten", "length", "lookup", "merge", "nonsensitive", "sensitive", "setunion",
		"tolist", "tomap", "toset", "tostring", "values",
	}
	choosingFunctions = []string{"coalesce", "coalescelist", "try"}
)

// usageOf reads how an expression uses a reference. The expression may be nil.
func usageOf(e hclsyntax.Expression, ref reference) usage {
	if e == nil {
		return usage{}
	}
	finder := &usageFinder{ref: ref}
	_ = hclsyntax.Walk(e, finder)
	var all usage
	for _, one := range finder.found {
		all.read = true
		all.picks = all.picks || one.picks || (one.span != nil && len(finder.found) > 1)
		all.alternative = all.alternative || one.alternative
		all.span = one.span
	}
	if all.picks {
		all.span = nil
	}
	return all
}

// usageFinder is an hclsyntax.Walker that records each use of a reference.
type usageFinder struct {
	ref       reference
	ancestors []hclsyntax.Node
	found     []usage
}

func (f *usageFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	// The walk wraps each part of a for expression, and goes straight to the children of what it wraps.
	if scope, ok := node.(hclsyntax.ChildScope); ok {
		node = scope.Expr
	}
	if traversal, ok := node.(*hclsyntax.ScopeTraversalExpr); ok && beginsWith(traversal.Traversal, f.ref.names()) {
		f.found = append(f.found, usageUnder(f.ancestors))
	}
	f.ancestors = append(f.ancestors, node)
	return nil
}

func (f *usageFinder) Exit(hclsyntax.Node) hcl.Diagnostics {
	f.ancestors = f.ancestors[:len(f.ancestors)-1]
	return nil
}

// beginsWith compares names as far as both go, and passes over indexes.
func beginsWith(traversal hcl.Traversal, names []string) bool {
	found := []string{traversal.RootName()}
	for _, step := range traversal {
		if attribute, ok := step.(hcl.TraverseAttr); ok {
			found = append(found, attribute.Name)
		}
	}
	length := min(len(found), len(names))
	return length > 1 && slices.Equal(found[:length], names[:length])
}

// usageUnder goes outwards from a reference through the expressions around it.
func usageUnder(ancestors []hclsyntax.Node) usage {
	var u usage
	// bare holds while the members are still those of the reference, in their order.
	bare := true
	for _, node := range slices.Backward(ancestors) {
		switch node := node.(type) {
		case *hclsyntax.SplatExpr, *hclsyntax.ParenthesesExpr:
			continue
		case *hclsyntax.ConditionalExpr:
			u.alternative = true
		case *hclsyntax.ForExpr:
			u.picks = u.picks || node.CondExpr != nil
		case *hclsyntax.IndexExpr:
			u.picks = u.picks || !isOwnIndex(node.Key)
		case *hclsyntax.RelativeTraversalExpr:
			_, indexes := node.Traversal[0].(hcl.TraverseIndex)
			u.picks = u.picks || indexes
		case *hclsyntax.FunctionCallExpr:
			kept := spanOf(node)
			switch {
			case kept != nil && bare:
				u.span = kept
			case slices.Contains(choosingFunctions, node.Name):
				u.alternative = true
			case node.Name == "element" && len(node.Args) == 2 && isOwnIndex(node.Args[1]):
			case !slices.Contains(keepingFunctions, node.Name):
				u.picks = true
			}
		}
		bare = false
	}
	return u
}

// spanOf returns the members that slice or element keeps if its indexes are constants, or else nil.
func spanOf(call *hclsyntax.FunctionCallExpr) *span {
	var bounds []int
	for _, argument := range call.Args[min(1, len(call.Args)):] {
		var bound int
		value, diagnostics := argument.Value(nil)
		if diagnostics.HasErrors() || value.Type() != cty.Number || gocty.FromCtyValue(value, &bound) != nil || bound < 0 {
			return nil
		}
		bounds = append(bounds, bound)
	}
	switch {
	case call.Name == "slice" && len(bounds) == 2 && bounds[0] <= bounds[1]:
		return &span{bounds[0], bounds[1]}
	case call.Name == "element" && len(bounds) == 1:
		return &span{bounds[0], bounds[0] + 1}
	}
	return nil
}

// isOwnIndex reports whether a key is the instance's own, perhaps going round a shorter list, as in single ? 0 : count.index.
func isOwnIndex(key hclsyntax.Expression) bool {
	switch key := key.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		return beginsWith(key.Traversal, []string{"count", "index"}) || beginsWith(key.Traversal, []string{"each", "key"})
	case *hclsyntax.ParenthesesExpr:
		return isOwnIndex(key.Expression)
	case *hclsyntax.BinaryOpExpr:
		return key.Op == hclsyntax.OpModulo && isOwnIndex(key.LHS)
	case *hclsyntax.ConditionalExpr:
		return isOwnIndex(key.TrueResult) || isOwnIndex(key.FalseResult)
	}
	return false
}
