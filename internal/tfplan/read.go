// Package tfplan reads the JSON of a Terraform or OpenTofu plan: each resource's planned values, what it refers to, and what
// it waits for. It knows no provider's schema.
package tfplan

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	tfjson "github.com/hashicorp/terraform-json"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxSize is the size of the largest plan that is read.
const MaxSize = 256 << 20

// ErrTooLarge is for a plan of more than MaxSize.
var ErrTooLarge = fmt.Errorf("it is larger than the limit of %d MiB", MaxSize>>20)

const (
	showPlan = "terraform show -json PLANFILE"
	makePlan = "run terraform plan -out PLANFILE, and pass the output of " + showPlan
)

// document is a plan without planned_values and resource_drift, which repeat the rest, and with the members that tell other files from one.
type document struct {
	FormatVersion   string                          `json:"format_version"`
	Variables       map[string]*tfjson.PlanVariable `json:"variables"`
	ResourceChanges []*tfjson.ResourceChange        `json:"resource_changes"`
	PriorState      *tfjson.State                   `json:"prior_state"`
	Config          *tfjson.Config                  `json:"configuration"`
	Errored         bool                            `json:"errored"`

	PlannedValues *struct{} `json:"planned_values"`
	Values        *struct{} `json:"values"`
	Lineage       string    `json:"lineage"`
	LogLevel      string    `json:"@level"`
	Encryption    string    `json:"encryption_version"`
}

// Read reads a plan. Its errors say what to do, and never quote the input, which holds secrets.
func Read(r io.Reader) (*Plan, error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(data) > MaxSize:
		return nil, ErrTooLarge
	case len(bytes.TrimSpace(data)) == 0:
		return nil, errors.New("it is empty: if it comes from " + showPlan + ", that command failed")
	case bytes.HasPrefix(data, []byte("PK\x03\x04")):
		return nil, errors.New("it is a binary plan file: pass the output of " + showPlan)
	}
	var doc document
	decoder := json.NewDecoder(bytes.NewReader(data))
	if err := decoder.Decode(&doc); err != nil {
		return nil, decodeError(err)
	}
	if err := doc.validate(); err != nil {
		return nil, err
	}
	if decoder.More() {
		return nil, errors.New("something follows the plan's JSON: pass one plan at a time")
	}
	return newPlan(&doc), nil
}

func decodeError(err error) error {
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("it is not JSON at byte %d: pass the output of %s, with -json", syntax.Offset, showPlan)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("its JSON is cut short: run " + showPlan + " again")
	}
	return errors.New("it is JSON, but not that of a plan: " + makePlan)
}

func (d *document) validate() error {
	switch {
	case d.Lineage != "", d.Values != nil:
		return errors.New("it is a state, not a plan: " + makePlan)
	case d.LogLevel != "":
		return errors.New("it is the log of terraform plan -json, which lacks the values: " + makePlan)
	case d.Encryption != "":
		return errors.New("it is an encrypted plan file: pass the output of tofu show -json PLANFILE")
	case d.PlannedValues == nil && d.ResourceChanges == nil:
		return errors.New("it is JSON, but not that of a plan: " + makePlan)
	case (&tfjson.Plan{FormatVersion: d.FormatVersion}).Validate() != nil:
		return errors.New("its format_version is missing, or is not one of " + tfjson.PlanFormatVersionConstraints)
	case d.Errored:
		return errors.New("the plan ended in an error, so it is incomplete: fix what Terraform reported, and plan again")
	}
	return nil
}
