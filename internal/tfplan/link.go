package tfplan

import (
	"slices"
	"strconv"
)

// Target is what a link may lead to.
type Target struct {
	// Type is a resource's. If it is empty, the target is anything that is unknown until the apply.
	Type string
	// Prefix begins the ids of those that exist, such as "subnet-".
	Prefix string
}

// Link is what an unknown value refers to. A plan lists an expression's references and not its functions, so a link can have
// several choices, as in coalesce(a, b), of which the value is at least one.
type Link struct {
	Choices []Choice
	// Lost is set if the value may also come from what the plan does not show: a local, or a data source that is read later.
	Lost bool
	// lostIn are the modules whose locals or dynamic blocks hide it.
	lostIn []*module
}

// Choice is targets that are used together.
type Choice struct {
	Resources []*Resource
	// IDs are those of targets that exist.
	IDs []string
	// Partial is set if the expression may pick only some of them.
	Partial bool
	// Indirect is set if they are mentioned somewhere in a larger object, of which the value is one member.
	Indirect bool
	// Own is set if that object is all that a for_each has, so that they are meant for no other instance.
	Own bool
	// Picked is set if the source shows a filter or a function that keeps only some of them.
	Picked bool
	// Unread is set if they came as a list through an expression whose source is not known, which may keep only some of them.
	// Guessed is set if one was then taken by its index, which such an expression may have shifted.
	Unread, Guessed bool
	// sliced is set if their positions are no longer their keys.
	sliced bool
}

func (c *Choice) size() int { return len(c.Resources) + len(c.IDs) }

// ofOneBlock reports whether the members are instances of one block, and so in a known order.
func (c *Choice) ofOneBlock() bool { return len(c.IDs) == 0 && sameBlock(c.Resources) }

func sameBlock(resources []*Resource) bool {
	return !slices.ContainsFunc(resources, func(r *Resource) bool { return r.block != resources[0].block })
}

// keep narrows the choice to a span of its members, which are all resources or all ids.
func (c *Choice) keep(from, to int) {
	if len(c.IDs) > 0 {
		c.IDs = c.IDs[from:to]
	} else {
		c.Resources = c.Resources[from:to]
	}
	c.Guessed, c.sliced = c.Guessed || c.Unread, true
}

// One returns the one resource that a single value refers to, or nil. What a module refers to directly wins over what its
// caller's objects mention, since a module does not make a resource that it has no use for.
func (l Link) One() *Resource {
	var direct, all []*Resource
	for _, choice := range l.Choices {
		if choice.Guessed {
			return nil
		}
		all = appendNew(all, choice.Resources...)
		if !choice.Indirect {
			direct = appendNew(direct, choice.Resources...)
		}
	}
	switch {
	case len(direct) == 1:
		return direct[0]
	case len(all) == 1 && !l.Lost:
		return all[0]
	}
	return nil
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

func lostIn(m *module) Link { return Link{Lost: true, lostIn: []*module{m}} }

func (l Link) empty() bool { return len(l.Choices) == 0 && !l.Lost }

// or returns a link with the choices of both.
func (l Link) or(other Link) Link {
	l.Choices = slices.Concat(l.Choices, other.Choices)
	l.Lost = l.Lost || other.Lost
	l.lostIn = appendNew(slices.Clip(l.lostIn), other.lostIn...)
	return l
}

// change returns a copy in which f has changed each choice. Links are shared, so f must not write to a choice's slices.
func (l Link) change(f func(*Choice)) Link {
	l.Choices = slices.Clone(l.Choices)
	for i := range l.Choices {
		f(&l.Choices[i])
	}
	return l
}

func (l Link) indirect() Link {
	return l.change(func(c *Choice) { c.Partial, c.Indirect = true, true })
}

// joined makes one choice of all.
func (l Link) joined() Link {
	if len(l.Choices) < 2 {
		return l
	}
	var all Choice
	for _, c := range l.Choices {
		all.Resources = appendNew(all.Resources, c.Resources...)
		all.IDs = appendNew(all.IDs, c.IDs...)
		all.Partial = all.Partial || c.Partial
		all.Indirect = all.Indirect || c.Indirect
		all.Own = all.Own || c.Own
		all.Picked = all.Picked || c.Picked
		all.Unread = all.Unread || c.Unread
		all.Guessed = all.Guessed || c.Guessed
	}
	l.Choices = []Choice{all}
	return l
}

// instance narrows each choice to the resource of this key. An index goes round, as in element().
func (l Link) instance(key string) Link {
	return l.change(func(c *Choice) {
		i := slices.IndexFunc(c.Resources, func(r *Resource) bool { return r.key == key })
		index, err := strconv.Atoi(key)
		isIndex := err == nil && index >= 0
		byPosition := isIndex && len(c.Resources) > 0 && (i < 0 || c.sliced)
		if byPosition {
			i = index % len(c.Resources)
		}
		switch {
		case c.Picked && isIndex:
			c.Partial = true
		case i >= 0 && c.ofOneBlock():
			c.Unread = c.Unread && isIndex
			c.keep(i, i+1)
		case len(c.Resources) == 0 && isIndex && index < len(c.IDs) && !c.Partial:
			c.keep(index, index+1)
		default:
			c.Partial = true
		}
	})
}

// hasList reports whether any choice has several members.
func (l Link) hasList() bool {
	return slices.ContainsFunc(l.Choices, func(c Choice) bool { return c.size() > 1 })
}

// through returns what is left of each list after an expression whose source was read has used it.
func (l Link) through(u usage) Link {
	return l.change(func(c *Choice) {
		ordered := !c.Picked && !c.Partial && (c.ofOneBlock() || len(c.Resources) == 0)
		switch {
		case c.size() < 2:
		case u.span != nil && ordered && u.span.to <= c.size():
			c.keep(u.span.from, u.span.to)
		case u.span != nil || u.picks:
			c.Picked = true
		}
	})
}
