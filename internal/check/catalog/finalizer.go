package catalog

import (
	"path"
	"slices"
	"sync"
)

// Finalizer is a family of finalizers that one controller removes. The zero value is one that is not known.
type Finalizer struct {
	// Controller is the program that removes them, as a sentence names it.
	Controller string `yaml:"controller"`
	Platform   string `yaml:"platform"`
	// Names are patterns of the finalizers' names.
	Names []string `yaml:"names"`
	// Workloads are runs of whole words, of which the name of the controller's workload has one.
	// They are left out for a controller that may run outside the cluster.
	Workloads []string `yaml:"workloads"`
	// InClusterWith is set for a controller that has to run in the cluster only where this API group is served.
	InClusterWith string `yaml:"inClusterWith"`
	// LoadBalancer is set if an object that has one of them has a load balancer.
	LoadBalancer bool `yaml:"loadBalancer"`
	// Awaits is what the controller does or waits for before it removes the finalizer.
	Awaits string `yaml:"awaits"`

	// Sample is a real name that matches, and CounterSample a similar one that must not.
	Sample        string `yaml:"sample"`
	CounterSample string `yaml:"counterSample"`
}

var finalizers = sync.OnceValue(func() []*Finalizer { return decode[*Finalizer]("finalizers.yaml") })

// FinalizerNamed returns the first row that matches a finalizer's name. It never returns nil.
func FinalizerNamed(name string) *Finalizer {
	for _, row := range finalizers() {
		if row.matches(name) {
			return row
		}
	}
	return &Finalizer{}
}

func (f *Finalizer) matches(name string) bool {
	return slices.ContainsFunc(f.Names, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
}
