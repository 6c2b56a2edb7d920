package tfplan

import (
	"cmp"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	tfjson "github.com/hashicorp/terraform-json"
)

// UseSource lets links read the expressions of the root module in dir, and of the modules that init installed for it.
// A plan lists only an expression's references, so without its source a list may be sliced or filtered unseen.
// It reports whether dir has a module. Call it before any link is followed.
func (p *Plan) UseSource(dir string) bool {
	if len(sourceFiles(dir)) == 0 {
		return false
	}
	p.root.definition.locate(dir, "", installedModules(dir))
	return true
}

// installedModules returns the directory of each module by its key, such as "eks.kms". It is empty before init.
func installedModules(root string) map[string]string {
	var manifest struct{ Modules []struct{ Key, Dir string } }
	dataDir := within(root, cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform"))
	content, err := os.ReadFile(filepath.Join(dataDir, "modules", "modules.json"))
	if err != nil || json.Unmarshal(content, &manifest) != nil {
		return nil
	}
	dirs := map[string]string{}
	for _, module := range manifest.Modules {
		dirs[module.Key] = within(root, module.Dir)
	}
	return dirs
}

func within(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}

func (d *definition) locate(dir, keyPrefix string, installed map[string]string) {
	d.dir = dir
	for name, child := range d.children {
		childDir := installed[keyPrefix+name]
		if dir != "" && (strings.HasPrefix(child.call.Source, "./") || strings.HasPrefix(child.call.Source, "../")) {
			childDir = filepath.Join(dir, child.call.Source)
		}
		child.locate(childDir, keyPrefix+name+".", installed)
	}
}

// sourceFiles returns a module's files in the order in which a later one wins.
func sourceFiles(dir string) []string {
	entries, _ := os.ReadDir(dir)
	var files, overrides []string
	for _, entry := range entries {
		extension := filepath.Ext(entry.Name())
		name := strings.TrimSuffix(entry.Name(), extension)
		switch {
		case (extension != ".tf" && extension != ".tofu") || strings.HasPrefix(name, "."):
		case name == "override" || strings.HasSuffix(name, "_override"):
			overrides = append(overrides, filepath.Join(dir, entry.Name()))
		default:
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return append(files, overrides...)
}

// syntaxOf returns the source of one of the module's expressions, or nil. The module is parsed at the first call.
func (d *definition) syntaxOf(e *tfjson.Expression) hclsyntax.Expression {
	if d.syntax == nil {
		d.syntax = map[*tfjson.Expression]hclsyntax.Expression{}
		for _, path := range sourceFiles(d.dir) {
			d.parse(path)
		}
	}
	return d.syntax[e]
}

// parse passes over a file that cannot be read or parsed, whose expressions then count as unread.
func (d *definition) parse(path string) {
	content, err := os.ReadFile(path)
	if err != nil {
		return
	}
	file, diagnostics := hclsyntax.ParseConfig(content, path, hcl.InitialPos)
	body, ok := file.Body.(*hclsyntax.Body)
	if diagnostics.HasErrors() || !ok {
		return
	}
	for _, block := range body.Blocks {
		d.pair(d.expressionsOf(block), block.Body)
	}
}

// expressionsOf returns what the plan has for a top-level block.
func (d *definition) expressionsOf(block *hclsyntax.Block) map[string]*tfjson.Expression {
	name := strings.Join(block.Labels, ".")
	switch block.Type {
	case "resource":
		config := d.block(name).config
		return withForEach(config.Expressions, config.ForEachExpression)
	case "data":
		config := d.block("data." + name).config
		return withForEach(config.Expressions, config.ForEachExpression)
	case "module":
		if call := d.config.ModuleCalls[name]; call != nil {
			return withForEach(call.Expressions, call.ForEachExpression)
		}
	case "output":
		if output := d.config.Outputs[name]; output != nil {
			return map[string]*tfjson.Expression{"value": output.Expression}
		}
	}
	return nil
}

// withForEach puts for_each among a block's arguments, where its source has it.
func withForEach(arguments map[string]*tfjson.Expression, forEach *tfjson.Expression) map[string]*tfjson.Expression {
	all := map[string]*tfjson.Expression{"for_each": forEach}
	maps.Copy(all, arguments)
	return all
}

// pair records the source of each of the plan's expressions for one block.
func (d *definition) pair(expressions map[string]*tfjson.Expression, body *hclsyntax.Body) {
	for name, attribute := range body.Attributes {
		if e := expressions[name]; e != nil {
			d.syntax[e] = attribute.Expr
		}
	}
	seen := map[string]int{}
	for _, block := range body.Blocks {
		e, i := expressions[block.Type], seen[block.Type]
		seen[block.Type]++
		if e != nil && e.ExpressionData != nil && i < len(e.NestedBlocks) {
			d.pair(e.NestedBlocks[i], block.Body)
		}
	}
}
