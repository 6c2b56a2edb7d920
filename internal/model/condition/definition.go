package condition

import (
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definition is what a kind declares of its status. The zero value is a kind of which nothing is known.
type Definition struct {
	// NoStatus is set for a kind that has none, or none that could ever say whether it is ready.
	NoStatus bool `json:"noStatus,omitempty"`
	// Condition is the type of the one that its printer columns show as its readiness.
	Condition string `json:"condition,omitempty"`
	// Field is the path within the status, with dots, that they show as its state.
	Field string `json:"field,omitempty"`
	// ReadyValue is the only value in the enum of its state that is neither bad nor on the way.
	ReadyValue string `json:"readyValue,omitempty"`
	// Completes is set if that enum has a value for work that is done, so that running is not enough.
	Completes bool `json:"completes,omitempty"`
}

// Kinds that declare a status which their controllers write only if a feature is turned on, or never.
var (
	groupsWithOptionalStatus = vocabulary("networking.istio.io security.istio.io telemetry.istio.io extensions.istio.io")
	kindsWithOptionalStatus  = vocabulary(`ServiceMonitor.monitoring.coreos.com PodMonitor.monitoring.coreos.com Probe.monitoring.coreos.com
		PrometheusRule.monitoring.coreos.com ScrapeConfig.monitoring.coreos.com AlertmanagerConfig.monitoring.coreos.com
		AppProject.argoproj.io SecretProviderClass.secrets-store.csi.x-k8s.io BackendConfig.cloud.google.com
		FrontendConfig.networking.gke.io CiliumNetworkPolicy.cilium.io CiliumClusterwideNetworkPolicy.cilium.io`)
)

func statusIsOptional(kind schema.GroupKind) bool {
	return groupsWithOptionalStatus.Has(kind.Group) || kindsWithOptionalStatus.Has(kind.String())
}

// CRD is the part of a CustomResourceDefinition that a Definition is read from.
type CRD struct {
	Spec struct {
		Group string `json:"group"`
		Names struct {
			Kind string `json:"kind"`
		} `json:"names"`
		Versions []crdVersion `json:"versions"`
	} `json:"spec"`
}

type crdVersion struct {
	Name   string `json:"name"`
	Schema struct {
		Root jsonSchema `json:"openAPIV3Schema"`
	} `json:"schema"`
	Subresources struct {
		Status *struct{} `json:"status"`
	} `json:"subresources"`
	Columns []struct {
		Name string `json:"name"`
		Path string `json:"jsonPath"`
	} `json:"additionalPrinterColumns"`
}

type jsonSchema struct {
	Properties   map[string]jsonSchema `json:"properties"`
	Items        *jsonSchema           `json:"items"`
	Enum         []enumValue           `json:"enum"`
	KeepsUnknown bool                  `json:"x-kubernetes-preserve-unknown-fields"`
	// Additional is only tested for being there.
	Additional *enumValue `json:"additionalProperties"`
}

func (s jsonSchema) mayHoldASign() bool {
	for name, property := range s.Properties {
		words := wordsOf(name)
		isSign := name == "conditions" || name == "observedGeneration" || stateNames.Has(lastWord(name)) || flagNames.HasAny(words...)
		if isSign || failureWords.HasAny(words...) || len(property.Enum) > 0 || property.mayHoldASign() {
			return true
		}
	}
	return s.KeepsUnknown || s.Additional != nil || s.Items != nil && s.Items.mayHoldASign()
}

// enumValue is any JSON value, as its text without quotes.
type enumValue string

func (v *enumValue) UnmarshalJSON(data []byte) error {
	*v = enumValue(strings.Trim(string(data), `"`))
	return nil
}

var (
	conditionColumn = regexp.MustCompile(`^\.status\.conditions\[\?\(@\.type ?== ?["']([^"']+)["']\)\]\.status$`)
	fieldColumn     = regexp.MustCompile(`^\.status\.([\w.]+)$`)
)

// Definition returns what one version declares.
func (crd CRD) Definition(version string) (d Definition) {
	i := slices.IndexFunc(crd.Spec.Versions, func(v crdVersion) bool { return v.Name == version })
	if i < 0 {
		return d
	}
	v := crd.Spec.Versions[i]
	status, declared := v.Schema.Root.Properties["status"]
	if declared {
		d.NoStatus = !status.mayHoldASign()
	} else {
		d.NoStatus = v.Subresources.Status == nil || !v.Schema.Root.KeepsUnknown
	}
	for _, column := range slices.Backward(v.Columns) {
		name := strings.ToLower(column.Name)
		if !stateNames.Has(name) && !flagNames.Has(name) {
			continue
		}
		if m := conditionColumn.FindStringSubmatch(column.Path); m != nil {
			d.Condition, d.NoStatus = m[1], false
		} else if m := fieldColumn.FindStringSubmatch(column.Path); m != nil {
			d.Field, d.NoStatus = m[1], false
		}
	}
	for _, path := range []string{d.Field, "phase", "state", "status"} {
		field := status
		for name := range strings.SplitSeq(path, ".") {
			field = field.Properties[name]
		}
		if len(field.Enum) > 0 {
			d.readEnum(field.Enum)
			break
		}
	}
	return d
}

func (d *Definition) readEnum(values []enumValue) {
	var good []string
	for _, value := range values {
		if text := string(value); text != "" && stateOf(text) <= ready {
			good = append(good, text)
			d.Completes = d.Completes || doneWords.Has(strings.ToLower(text))
		}
	}
	if len(good) == 1 {
		d.ReadyValue = good[0]
	}
}
