// Package addonvalues checks an EKS add-on's configuration values against its JSON Schema. Nothing that it returns quotes a value.
package addonvalues

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"sigs.k8s.io/yaml"
)

// Values are an add-on's, parsed.
type Values struct{ object map[string]any }

// ErrSyntax is for values that are not an object in JSON or YAML.
var ErrSyntax = errors.New("not an object in JSON or YAML")

// Parse takes JSON or YAML, as EKS does.
func Parse(text string) (Values, error) {
	data := []byte(text)
	if !json.Valid(data) {
		var err error
		if data, err = yaml.YAMLToJSON(data); err != nil {
			return Values{}, ErrSyntax
		}
	}
	parsed, err := jsonschema.UnmarshalJSON(bytes.NewReader(data))
	object, ok := parsed.(map[string]any)
	if err != nil || (!ok && parsed != nil) {
		return Values{}, ErrSyntax
	}
	return Values{object}, nil
}

// Kind is a way to violate a schema.
type Kind int

// The kinds.
const (
	Other Kind = iota
	UnknownKey
	MissingKey
	WrongType
	NotAllowed
)

// Violation is one place in which the values do not fit.
type Violation struct {
	Kind Kind
	// Path is such as env.WARM_IP_TARGET. SchemaPath is the same, with * for each key that the schema does not have itself.
	Path, SchemaPath string
	// Want is the types, the keys or the values that the schema asks for, or its keyword. Got is the type that is there.
	Want, Got string
	// Meant is the path of the schema that an unknown key is closest to, if one is close.
	Meant string
}

// Check returns an error if the schema cannot be used. It follows no reference out of the schema.
func (v Values) Check(schemaText string) ([]Violation, error) {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(schemaText))
	if err != nil {
		return nil, fmt.Errorf("parse the schema: %w", err)
	}
	const location = "addon:///schema"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(location, document); err != nil {
		return nil, fmt.Errorf("add the schema: %w", err)
	}
	schema, err := compiler.Compile(location)
	if err != nil {
		return nil, fmt.Errorf("compile the schema: %w", err)
	}
	failure, ok := errors.AsType[*jsonschema.ValidationError](schema.Validate(v.object))
	if !ok {
		return nil, nil
	}
	violations := checker{compiler, schemaText}.violationsOf(failure)
	slices.SortFunc(violations, func(a, b Violation) int { return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Want, b.Want)) })
	return violations, nil
}

type checker struct {
	compiler   *jsonschema.Compiler
	schemaText string
}

func (c checker) at(path []string, v Violation) Violation {
	shown := slices.Clone(path)
	for i, key := range shown {
		if !strings.Contains(c.schemaText, `"`+key+`"`) {
			shown[i] = "*"
		}
	}
	v.Path = cmp.Or(strings.Join(path, "."), "The top level")
	v.SchemaPath = cmp.Or(strings.Join(shown, "."), v.Path)
	return v
}

func (c checker) violationsOf(failure *jsonschema.ValidationError) []Violation {
	path := failure.InstanceLocation
	var violations []Violation
	switch cause := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		for _, inner := range failure.Causes {
			violations = append(violations, c.violationsOf(inner)...)
		}
	case *kind.Format:
		// Whether EKS asserts formats is not known.
	case *kind.AdditionalProperties:
		for _, key := range cause.Properties {
			violation := Violation{Kind: UnknownKey, Meant: c.closestKey(failure.SchemaURL, key)}
			if violation.Meant != "" {
				violation.Meant = c.at(append(slices.Clone(path), violation.Meant), Violation{}).SchemaPath
			}
			violations = append(violations, c.at(append(slices.Clone(path), key), violation))
		}
	case *kind.Required:
		violations = append(violations, c.at(path, Violation{Kind: MissingKey, Want: strings.Join(cause.Missing, ", ")}))
	case *kind.Type:
		violations = append(violations, c.at(path, Violation{Kind: WrongType, Got: cause.Got, Want: strings.Join(cause.Want, " or ")}))
	case *kind.Enum:
		allowed, _ := json.Marshal(cause.Want)
		violations = append(violations, c.at(path, Violation{Kind: NotAllowed, Want: string(allowed)}))
	default:
		violations = append(violations, c.at(path, Violation{Want: cmp.Or(strings.Join(cause.KeywordPath(), "."), "rules")}))
	}
	return violations
}

// closestKey returns the key of an object's schema that an unknown one was probably meant to be, or "".
func (c checker) closestKey(location, unknown string) string {
	schema, err := c.compiler.Compile(location)
	if err != nil {
		return ""
	}
	closest, best := "", 0.6
	for _, key := range slices.Sorted(maps.Keys(schema.Properties)) {
		if similarity := levenshtein.Similarity(strings.ToLower(key), strings.ToLower(unknown), nil); similarity > best {
			closest, best = key, similarity
		}
	}
	return closest
}
