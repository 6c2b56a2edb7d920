package tfplan

import (
	"cmp"
	"reflect"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Plan is not safe for concurrent use.
type Plan struct {
	// Resources has the data sources too.
	Resources []*Resource

	byType    map[string][]*Resource
	root      *module
	variables map[string]*tfjson.PlanVariable
	providers map[string]*tfjson.ProviderConfig
	secrets   sets.Set[string]
	links     map[linkKey]Link
	ancestors map[*block]*ancestry
}

// Action is what an apply does to a resource.
type Action int

// The actions. A data source that the plan has read is kept, and one that is read during the apply is created.
const (
	Keep Action = iota
	Create
	Update
	Replace
	Delete
)

// Resource is one instance of a resource or of a data source.
type Resource struct {
	// Type begins with "data." for a data source.
	Address, Type string
	Action        Action
	// CreatesFirst is set for a replacement under create_before_destroy.
	CreatesFirst bool

	plan   *Plan
	module *module
	block  *block
	// key is the instance's index or key, as text. It is empty without count and for_each.
	key           string
	before, after Value
}

// Exists reports whether the resource is there after the apply.
func (r *Resource) Exists() bool { return r.Action != Delete }

// New reports whether the apply makes the resource, for the first time or again.
func (r *Resource) New() bool { return r.Action == Create || r.Action == Replace }

// Get returns a planned attribute. A path leads through the first element of each block.
func (r *Resource) Get(path ...string) Value { return r.after.Get(path...) }

// Before is Get for the value that the resource has now.
func (r *Resource) Before(path ...string) Value { return r.before.Get(path...) }

// Changed names the attributes that an update changes.
func (r *Resource) Changed() []string {
	var names []string
	for _, name := range sets.List(sets.New(r.before.keys()...).Insert(r.after.keys()...)) {
		if !reflect.DeepEqual(r.Before(name).known, r.Get(name).known) {
			names = append(names, name)
		}
	}
	return names
}

// OfType returns the resources of these types, those that are deleted among them.
func (p *Plan) OfType(types ...string) []*Resource {
	var found []*Resource
	for _, name := range types {
		found = append(found, p.byType[name]...)
	}
	return found
}

// Secrets returns the sensitive strings that have been read from the plan so far.
func (p *Plan) Secrets() []string { return sets.List(p.secrets) }

func newPlan(doc *document) *Plan {
	config := cmp.Or(doc.Config, &tfjson.Config{})
	p := &Plan{
		byType:    map[string][]*Resource{},
		root:      newModule(newDefinition(config.RootModule, nil, nil)),
		variables: doc.Variables,
		providers: config.ProviderConfigs,
		secrets:   sets.New[string](),
		links:     map[linkKey]Link{},
		ancestors: map[*block]*ancestry{},
	}
	changed := sets.New[string]()
	for _, change := range doc.ResourceChanges {
		if change != nil && change.Change != nil && change.DeposedKey == "" && !change.Change.Actions.Forget() {
			changed.Insert(change.Address)
			p.addChange(change)
		}
	}
	if doc.PriorState != nil && doc.PriorState.Values != nil {
		p.addDataSources(doc.PriorState.Values.RootModule, changed)
	}
	return p
}

func (p *Plan) addChange(change *tfjson.ResourceChange) {
	c := change.Change
	r := p.add(change.Address, change.Mode, change.Type)
	r.before = Value{resource: r, known: c.Before, sensitive: c.BeforeSensitive}
	r.after = Value{resource: r, known: c.After, unknown: c.AfterUnknown, sensitive: c.AfterSensitive}
	r.CreatesFirst = c.Actions.CreateBeforeDestroy()
	switch {
	case c.Actions.Create(), c.Actions.Read():
		r.Action = Create
	case c.Actions.Update():
		r.Action = Update
	case c.Actions.Replace():
		r.Action = Replace
	case c.Actions.Delete():
		r.Action = Delete
	}
}

// addDataSources adds those that were read while planning, which only the prior state has.
func (p *Plan) addDataSources(state *tfjson.StateModule, changed sets.Set[string]) {
	if state == nil {
		return
	}
	for _, read := range state.Resources {
		if read != nil && read.Mode == tfjson.DataResourceMode && !changed.Has(read.Address) {
			r := p.add(read.Address, read.Mode, read.Type)
			r.after = stateValue(r, read)
		}
	}
	for _, child := range state.ChildModules {
		p.addDataSources(child, changed)
	}
}

func (p *Plan) add(address string, mode tfjson.ResourceMode, resourceType string) *Resource {
	if mode == tfjson.DataResourceMode {
		resourceType = "data." + resourceType
	}
	r := &Resource{Address: address, Type: resourceType, plan: p, module: p.root}
	ref := parseReference(address)
	for ref.root() == "module" && len(ref) > 2 {
		name := ref[1].name
		var key string
		key, ref = ref[2:].cutKey()
		r.module = r.module.child(name, key)
	}
	name, rest := ref.cutResource()
	r.key, _ = rest.cutKey()
	r.block = r.module.definition.block(name)
	r.module.resources[name] = append(r.module.resources[name], r)
	p.byType[resourceType] = append(p.byType[resourceType], r)
	p.Resources = append(p.Resources, r)
	return r
}

// Provider returns an argument of the resource's provider block, if it is a constant or a variable of the root module.
// set reports whether the block has the argument at all.
func (r *Resource) Provider(path ...string) (value string, set bool) {
	provider := r.plan.providers[r.block.config.ProviderConfigKey]
	if provider == nil {
		return "", false
	}
	expressions := expressionsAt(provider.Expressions, path)
	if len(expressions) == 0 {
		return "", false
	}
	value, _ = expressions[0].ConstantValue.(string)
	references := expressions[0].References
	if len(references) == 1 && provider.ModuleAddress == "" && strings.HasPrefix(references[0], "var.") {
		value, _ = r.plan.variable(strings.TrimPrefix(references[0], "var.")).known.(string)
	}
	return value, true
}

// Commands returns the commands of the resource's provisioners that are constants.
func (r *Resource) Commands() []string {
	var commands []string
	for _, provisioner := range r.block.config.Provisioners {
		for _, e := range expressionsAt(cmp.Or(provisioner, &tfjson.ConfigProvisioner{}).Expressions, []string{"command"}) {
			command, _ := e.ConstantValue.(string)
			commands = append(commands, command)
		}
	}
	return commands
}

// ProviderKey is the same for the resources of one provider block.
func (r *Resource) ProviderKey() string {
	key := r.block.config.ProviderConfigKey
	// Where the root module has no block, each module lists the same empty one under a key of its own.
	if provider := r.plan.providers[key]; provider != nil && len(provider.Expressions) == 0 && provider.Alias == "" {
		return provider.Name
	}
	return key
}

// variable returns a variable of the root module.
func (p *Plan) variable(name string) Value {
	value := Value{resource: &Resource{plan: p}}
	if variable := p.variables[name]; variable != nil {
		value.known = variable.Value
	}
	if declared := p.root.definition.config.Variables[name]; declared != nil {
		value.sensitive = declared.Sensitive
	}
	return value
}
