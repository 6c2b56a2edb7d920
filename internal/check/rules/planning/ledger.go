package planning

import (
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/wording"
)

// Ledger records what was checked of each resource, and what was not.
type Ledger []Entry

// Entry is one topic of one resource, such as its subnets.
type Entry struct {
	Address string
	Check   check.Name
	Topic   string
	// Why is empty if the topic was checked.
	Why string
}

// Outcome is that of a check which has no error: passed if anything was checked, and unknown if nothing could be.
func (l Ledger) Outcome(name check.Name) check.Outcome {
	outcome := check.Skipped
	for _, entry := range l {
		switch {
		case entry.Check == name && entry.Why == "":
			return check.Passed
		case entry.Check == name:
			outcome = check.Undecided
		}
	}
	return outcome
}

// Blank reports whether there was something to check, and nothing could be.
func (l Ledger) Blank() bool {
	return len(l) > 0 && !slices.ContainsFunc(l, func(entry Entry) bool { return entry.Why == "" })
}

// Checked has a line for each set of topics, with the resources of which exactly those were checked.
func (l Ledger) Checked() []string {
	topicsOf := newGroups()
	for _, entry := range l {
		if entry.Why == "" {
			topicsOf.add(entry.Address, entry.Topic)
		}
	}
	resourcesWith := newGroups()
	for _, address := range topicsOf.keys {
		resourcesWith.add(strings.Join(topicsOf.members[address], ", "), address)
	}
	var lines []string
	for _, topics := range resourcesWith.keys {
		lines = append(lines, fmt.Sprintf("Checked the %s of %s.", topics, listAddresses(resourcesWith.members[topics])))
	}
	return lines
}

// NotChecked has a line for each reason.
func (l Ledger) NotChecked() []string {
	topics, resources := newGroups(), newGroups()
	for _, entry := range l {
		if entry.Why != "" {
			topics.add(entry.Why, entry.Topic)
			resources.add(entry.Why, entry.Address)
		}
	}
	var lines []string
	for _, why := range topics.keys {
		lines = append(lines, fmt.Sprintf("the %s of %s: not checked, since %s.",
			strings.Join(topics.members[why], ", "), wording.List(resources.members[why]), why))
	}
	return lines
}

func listAddresses(addresses []string) string {
	if len(addresses) <= 2 {
		return strings.Join(addresses, " and ")
	}
	return fmt.Sprintf("%s and %d more", addresses[0], len(addresses)-1)
}

// groups keeps keys, and each key's members, in the order in which they first came.
type groups struct {
	keys    []string
	members map[string][]string
}

func newGroups() *groups { return &groups{members: map[string][]string{}} }

func (g *groups) add(key, member string) {
	if g.members[key] == nil {
		g.keys = append(g.keys, key)
	}
	if !slices.Contains(g.members[key], member) {
		g.members[key] = append(g.members[key], member)
	}
}
