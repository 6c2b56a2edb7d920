package catalog

import (
	"path"
	"slices"
	"strings"
	"sync"
)

// Role is a job that a component does for a cluster.
type Role string

// The roles.
const (
	APIServer         Role = "api-server"
	Scheduler         Role = "scheduler"
	ControllerManager Role = "controller-manager"
	CloudController   Role = "cloud-controller"

	NetworkPlugin Role = "network-plugin"
	// NetworkOperator installs a network plugin, or gives it its addresses.
	NetworkOperator Role = "network-operator"
	// VPCNetwork is the network plugin that gives pods addresses of the VPC.
	VPCNetwork     Role = "vpc-network"
	PolicyEnforcer Role = "policy-enforcer"
	ServiceProxy   Role = "service-proxy"
	DNSCache       Role = "dns-cache"
	// TunnelAgent carries the API server's connections to nodes and pods.
	TunnelAgent Role = "tunnel-agent"

	// Autoscaler starts nodes for pods that wait. Karpenter is the one that needs no node groups.
	Autoscaler Role = "autoscaler"
	Karpenter  Role = "karpenter"

	LoadBalancerController Role = "load-balancer-controller"
	StorageDriver          Role = "storage-driver"
	CAInjector             Role = "ca-injector"
	// AWSController needs AWS credentials, and stays Ready without them.
	AWSController Role = "aws-controller"
	// Sidecar is a container that fails when the container beside it does.
	Sidecar Role = "sidecar"
)

var roles = []Role{
	APIServer, Scheduler, ControllerManager, CloudController, NetworkPlugin, NetworkOperator, VPCNetwork, PolicyEnforcer, ServiceProxy,
	DNSCache, Autoscaler, Karpenter, LoadBalancerController, StorageDriver, CAInjector, AWSController, Sidecar, TunnelAgent,
}

// The kinds that a row can name besides those of workloads.
const (
	StaticPod = "StaticPod"
	Container = "Container"
)

// Component is a program that clusters commonly run. The zero value is one that is not known.
type Component struct {
	Name     string `yaml:"name"`
	Platform string `yaml:"platform"`
	Roles    []Role `yaml:"roles"`

	// Kinds narrows the row to workloads of these kinds. A container matches only a row that names its kind.
	Kinds []string `yaml:"kinds"`
	// Words are runs of whole words, of which a name must have one. It must have none of Unless.
	Words  []string `yaml:"words"`
	Unless []string `yaml:"unless"`
	// Names are patterns of whole names, for a row whose words would be too common.
	Names []string `yaml:"names"`

	// Addon is the EKS add-on that installs it, in Namespace.
	Addon     string `yaml:"addon"`
	Namespace string `yaml:"namespace"`
	// Driver is the CSI driver that it implements, and Replaces the built-in provisioner whose work that does.
	Driver   string `yaml:"driver"`
	Replaces string `yaml:"replaces"`

	// Sample is a real name that matches, and CounterSample a similar one that must not.
	Sample        string `yaml:"sample"`
	CounterSample string `yaml:"counterSample"`
}

var components = sync.OnceValue(func() []*Component { return decode[*Component]("components.yaml") })

var unknownComponent = &Component{}

// Has reports whether the component has one of the roles.
func (c *Component) Has(roles ...Role) bool {
	return slices.ContainsFunc(roles, func(role Role) bool { return slices.Contains(c.Roles, role) })
}

// ComponentNamed returns the first component that runs as this kind under one of the names. It never returns nil.
func ComponentNamed(kind string, names ...string) *Component {
	for _, name := range names {
		if name == "" {
			continue
		}
		component := findComponent(func(c *Component) bool { return c.matches(kind, name) })
		if component != unknownComponent {
			return component
		}
	}
	return unknownComponent
}

// ComponentOfAddon returns the component that an EKS add-on installs. It never returns nil.
func ComponentOfAddon(addon string) *Component {
	return findComponent(func(c *Component) bool { return addon != "" && c.Addon == addon })
}

// ComponentOfDriver returns the component that implements a CSI driver. It never returns nil.
func ComponentOfDriver(driver string) *Component {
	return findComponent(func(c *Component) bool { return driver != "" && c.Driver == driver })
}

// ComponentReplacing returns the component that does the work of a built-in provisioner. It never returns nil.
func ComponentReplacing(provisioner string) *Component {
	return findComponent(func(c *Component) bool { return provisioner != "" && c.Replaces == provisioner })
}

func findComponent(match func(*Component) bool) *Component {
	i := slices.IndexFunc(components(), match)
	if i < 0 {
		return unknownComponent
	}
	return components()[i]
}

func (c *Component) matches(kind, name string) bool {
	anyKind := len(c.Kinds) == 0 && kind != Container
	if !anyKind && !slices.Contains(c.Kinds, kind) {
		return false
	}
	named := HasWords(name, c.Words...) || slices.ContainsFunc(c.Names, func(pattern string) bool {
		matched, _ := path.Match(pattern, name)
		return matched
	})
	return named && !HasWords(name, c.Unless...)
}

// HasWords reports whether a name has one of the runs of words. A word ends at any character but a letter or a digit.
func HasWords(name string, runs ...string) bool {
	for _, run := range runs {
		for offset := 0; offset < len(name); {
			i := strings.Index(name[offset:], run)
			if i < 0 {
				break
			}
			start := offset + i
			if isWordBoundary(name, start-1) && isWordBoundary(name, start+len(run)) {
				return true
			}
			offset = start + 1
		}
	}
	return false
}

func isWordBoundary(name string, i int) bool {
	if i < 0 || i >= len(name) {
		return true
	}
	isLetter := 'a' <= name[i] && name[i] <= 'z'
	isDigit := '0' <= name[i] && name[i] <= '9'
	return !isLetter && !isDigit
}
