package planned

import (
	"slices"

	"terraform-provider-preflight/internal/model"
)

// Subnets are those that a resource is given, as far as a plan shows them. It uses at least one of the choices, unless Lost is set.
type Subnets struct {
	Choices []SubnetChoice
	// Lost is set if it may use others. Those are among Others, if there are any.
	Lost   bool
	Others []string
	// AtLeast is how many the resource needs, if that is more than one.
	AtLeast int
}

// SubnetChoice is subnets that are used together.
type SubnetChoice struct {
	IDs []string
	// Partial is set if only some may be used, and Indirect if they may be meant for another resource.
	Partial, Indirect bool
	// Picked is set if a function or a filter keeps only some. Unread is set if one may, since the source of the configuration
	// was not read, and Guessed if they were then taken by an index.
	Picked, Unread, Guessed bool
	// NeverAlone is set if they can be used only beside another choice.
	NeverAlone bool
}

// KnownSubnets are exactly these.
func KnownSubnets(ids []string) Subnets {
	if len(ids) == 0 {
		return Subnets{}
	}
	return Subnets{Choices: []SubnetChoice{{IDs: model.Distinct(ids)}}}
}

// Shown returns the subnets of all choices.
func (s Subnets) Shown() []string {
	var ids []string
	for _, choice := range s.Choices {
		ids = append(ids, choice.IDs...)
	}
	return model.Distinct(ids)
}

// AllShown reports whether the resource is sure to use no subnet but those of Shown.
func (s Subnets) AllShown() bool {
	return len(s.Choices) > 0 && !s.Lost && !slices.ContainsFunc(s.Choices, func(c SubnetChoice) bool { return c.Partial })
}

// Certainty says whether a resource uses a faulty subnet.
type Certainty int

// The certainties.
const (
	// Sound is for a resource none of whose choices has a faulty subnet.
	Sound Certainty = iota
	// Possible is for faulty subnets that may well be meant for another resource.
	Possible
	Likely
	Certain
)

// Blame returns the faulty subnets that the resource uses, or may. It is Certain if there is one whichever choice applies.
func (s Subnets) Blame(faulty func(id string) bool) ([]string, Certainty) {
	sound := func(id string) bool { return !faulty(id) }
	var direct, indirect []string
	unavoidable := s.Lost || slices.ContainsFunc(s.Choices, func(c SubnetChoice) bool { return !c.NeverAlone })
	for _, choice := range s.Choices {
		found := slices.DeleteFunc(slices.Clone(choice.IDs), sound)
		unavoidable = unavoidable && (s.mustUseOneOf(choice, len(found)) || choice.NeverAlone)
		if choice.Indirect {
			indirect = append(indirect, found...)
		} else {
			direct = append(direct, found...)
		}
	}
	if s.Lost {
		unavoidable = unavoidable && len(s.Others) > 0 && !slices.ContainsFunc(s.Others, sound)
	}
	switch {
	case unavoidable && len(direct) > 0:
		return model.Distinct(direct), Certain
	case unavoidable && len(indirect) > 0:
		return model.Distinct(indirect), Certain
	case unavoidable && s.Lost:
		return s.Others, Certain
	case len(direct) > 0:
		return model.Distinct(direct), Likely
	case len(indirect) > 0:
		return model.Distinct(indirect), Possible
	}
	return nil, Sound
}

// mustUseOneOf reports whether a resource that uses a choice cannot avoid all of so many of its subnets.
func (s Subnets) mustUseOneOf(choice SubnetChoice, count int) bool {
	if count == 0 || choice.Guessed {
		return false
	}
	if !choice.Partial && !choice.Picked && !choice.Unread {
		return true
	}
	needed := 1
	if len(s.Choices) == 1 && !s.Lost {
		needed = max(needed, s.AtLeast)
	}
	return len(choice.IDs)-count < needed
}

// Unread reports whether the source of the configuration would say more of which are used.
func (s Subnets) Unread() bool {
	return slices.ContainsFunc(s.Choices, func(c SubnetChoice) bool { return c.Unread })
}
