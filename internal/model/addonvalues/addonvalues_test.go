package addonvalues

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const schema = `{"$schema": "http://json-schema.org/draft-06/schema#", "$ref": "#/definitions/Top", "definitions": {"Top": {
	"type": "object", "additionalProperties": false, "properties": {
		"replicaCount": {"type": "integer", "minimum": 1},
		"mode": {"enum": ["iptables", "ipvs"]},
		"home": {"type": "string", "format": "uri"},
		"env": {"type": "object", "additionalProperties": {"type": "string"}},
		"tolerations": {"type": "array", "items": {"required": ["key"]}}}}}}`

func TestCheck(t *testing.T) {
	for text, want := range map[string][]Violation{
		"":                                 nil,
		"{\n\t\"replicaCount\": 2\n}":      nil,
		"replicaCount: 2\nhome: not a URI": nil,
		`{"replicacount": 2, "hunter2": "a"}`: {
			{Kind: UnknownKey, Path: "hunter2", SchemaPath: "*"},
			{Kind: UnknownKey, Path: "replicacount", SchemaPath: "*", Meant: "replicaCount"},
		},
		`{"replicaCount": "2"}`: {{Kind: WrongType, Path: "replicaCount", SchemaPath: "replicaCount", Got: "string", Want: "integer"}},
		`{"replicaCount": 0}`:   {{Path: "replicaCount", SchemaPath: "replicaCount", Want: "minimum"}},
		"env: {SECRET: true}":   {{Kind: WrongType, Path: "env.SECRET", SchemaPath: "env.*", Got: "boolean", Want: "string"}},
		"mode: hunter2":         {{Kind: NotAllowed, Path: "mode", SchemaPath: "mode", Want: `["iptables","ipvs"]`}},
		"tolerations: [{}]":     {{Kind: MissingKey, Path: "tolerations.0", SchemaPath: "tolerations.*", Want: "key"}},
	} {
		values, err := Parse(text)
		if err != nil {
			t.Fatalf("%q: %v", text, err)
		}
		got, err := values.Check(schema)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestValuesMustBeAnObject(t *testing.T) {
	for _, text := range []string{`{"a": 1`, "[1]", "hunter2", "a: [", "a: 1\n\tb: 2"} {
		if _, err := Parse(text); !errors.Is(err, ErrSyntax) {
			t.Errorf("%q: %v", text, err)
		}
	}
}

func TestASchemaLeadsNowhereElse(t *testing.T) {
	for _, schema := range []string{"", `{"$ref": "file:///dev/null"}`, `{"$ref": "http://127.0.0.1:1/schema"}`} {
		if _, err := (Values{}).Check(schema); err == nil {
			t.Errorf("%q was used", schema)
		}
	}
}
