package teardown

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/glob"
	"terraform-provider-preflight/internal/model"
)

// Keep names what a teardown must leave: KIND/NAMESPACE/NAME, NAMESPACE/NAME, KIND/NAME or a bare name or id, with * and ?.
// A pattern that can be read in two ways keeps what either names.
type Keep []string

// ValidateKeep checks one element.
func ValidateKeep(pattern string) error {
	parts := keepParts(pattern)
	if len(parts) > 3 || slices.Contains(parts, "") {
		return errors.New("write KIND/NAMESPACE/NAME, NAMESPACE/NAME, KIND/NAME, or a name or an id in AWS")
	}
	return nil
}

// keepParts takes an object as the list prints it too, with a space after its kind.
func keepParts(pattern string) []string {
	return strings.Split(strings.Join(strings.Fields(strings.ToLower(pattern)), "/"), "/")
}

func keeps(pattern string, k *kind, ref model.Ref) bool {
	isKind := func(part string) bool {
		part, _, _ = strings.Cut(part, ".")
		return slices.ContainsFunc(k.spellings(), func(spelling string) bool { return glob.Match(part, spelling) })
	}
	parts := keepParts(pattern)
	if !glob.Match(parts[len(parts)-1], ref.Name) {
		return false
	}
	switch len(parts) {
	case 1:
		return true
	case 2:
		return isKind(parts[0]) || (ref.Namespace != "" && glob.Match(parts[0], ref.Namespace))
	}
	return isKind(parts[0]) && glob.Match(parts[1], ref.Namespace)
}

func (keep Keep) object(k *kind, ref model.Ref) bool {
	return slices.ContainsFunc(keep, func(pattern string) bool { return keeps(pattern, k, ref) })
}

// id is for a thing in AWS.
func (keep Keep) id(id string) bool { return glob.MatchAny(keep, id) }

// unusedKeeps has a line for each pattern that names no object, since a misspelt one would keep nothing. A bare name may be one in AWS.
func (p *plan) unusedKeeps() []string {
	var lines []string
	for _, pattern := range p.scope.Keep {
		if len(keepParts(pattern)) > 1 && !p.namesAnything(pattern) {
			lines = append(lines, fmt.Sprintf("that %s in keep is spelt right: it names nothing that would go.", pattern))
		}
	}
	return lines
}

func (p *plan) namesAnything(pattern string) bool {
	for k, objects := range p.objects {
		for _, o := range objects {
			if keeps(pattern, k, o.ref()) || (k == volumes && keeps(pattern, claims, claimOf(o))) {
				return true
			}
		}
	}
	return false
}
