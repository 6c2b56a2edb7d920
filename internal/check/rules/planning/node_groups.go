package planning

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model"
	"terraform-provider-preflight/internal/planned"
)

// group is a node group under review.
type group struct {
	subject
	spec    *planned.NodeGroup
	cluster *cluster
	// template is empty without one, and nil if it could not be read.
	template *input.TemplateSettings
}

func (c *cluster) checkNodeGroup(spec *planned.NodeGroup) {
	g := &group{subject: c.part(spec.Resource, check.Nodes), spec: spec, cluster: c}
	if !spec.Exists() {
		c.countInstances(spec, nil)
		return
	}
	if spec.Action != planned.Keep {
		g.checkedArguments()
		g.readTemplate()
		g.checkName()
		g.checkSizes()
		g.checkLabels()
		g.checkVersion()
		g.checkTemplate()
		g.checkInstanceTypes()
		g.checkVolumeKeys()
		c.countInstances(spec, g)
	}
	if spec.New() || c.losesPolicy(spec.RoleARN) {
		g.checkRole()
	}
	if spec.New() || c.Plan.Changes.CutsRoutes || c.Sends("vpc_config") {
		g.checkNetwork()
	}
}

// invalid reports an argument that CreateNodegroup turns down.
func (g *group) invalid(summary, remedy string, evidence ...string) {
	g.refuse(codes.NodeGroupConfigInvalid, summary, remedy, evidence...)
}

func (g *group) readTemplate() {
	switch {
	case !g.spec.HasTemplate:
		g.template = &input.TemplateSettings{}
	case g.spec.TemplateUnnamed:
		g.invalid("launch_template has neither id nor name", "set its id.")
	case g.spec.Template.ID == "":
		g.notChecked("launch template", notShown)
	default:
		found := check.Get(g.Pass, input.Templates, g.spec.Template)
		g.checks("launch template", found.Source)
		g.template = found.Value
	}
}

var groupName = regexp.MustCompile(`^[0-9A-Za-z][0-9A-Za-z_-]*$`)

func (g *group) checkName() {
	const maxLength = 63
	argument, name := "node_group_name", g.spec.Name
	if name == "" {
		argument, name = "node_group_name_prefix", g.spec.NamePrefix
	}
	if name == "" || !g.New() {
		return
	}
	if !groupName.MatchString(name) || len(name) > maxLength {
		g.invalid(fmt.Sprintf("%s is %s, which EKS does not allow", argument, name),
			fmt.Sprintf("use at most %d letters, digits, hyphens and underscores, and begin with a letter or a digit.", maxLength))
	}
	for _, other := range g.cluster.NodeGroups {
		if other == g.spec {
			break
		}
		if other.Name == g.spec.Name && other.Name != "" && other.Exists() {
			g.refuse(codes.NameTaken, fmt.Sprintf("node_group_name is %s, as is that of %s", name, other.Address),
				"give each its own name.")
			return
		}
	}
	freed := slices.ContainsFunc(g.cluster.NodeGroups, func(other *planned.NodeGroup) bool { return other.Name == name && !other.Exists() })
	g.cluster.checkNameIsFree(g.subject, input.NodeGroupNames, argument, g.spec.Name, freed)
}

func (g *group) checkSizes() {
	spec := g.spec
	if !g.Sends("scaling_config") || !g.Knows("scaling_config") {
		return
	}
	var ignored string
	if g.Action == planned.Update {
		ignored = "Under ignore_changes, as in the EKS module, desired_size is the group's present size, which only EKS's API changes."
	}
	switch {
	case spec.Min > spec.Desired:
		g.invalid(fmt.Sprintf("scaling_config has min_size %d, above desired_size %d", spec.Min, spec.Desired),
			fmt.Sprintf("set desired_size = %d, or min_size = %d.", spec.Min, spec.Desired), ignored)
	case spec.Desired > spec.Max:
		g.invalid(fmt.Sprintf("scaling_config has desired_size %d, above max_size %d", spec.Desired, spec.Max),
			fmt.Sprintf("set max_size = %d, or desired_size = %d.", spec.Desired, spec.Max), ignored)
	}
}

var reservedLabelPrefixes = []string{"kubernetes.io/", "k8s.io/", "eks.amazonaws.com/"}

const qualifiedNameRemedy = "use letters, digits, hyphens, underscores and dots, with an optional domain and slash before them."

func (g *group) checkLabels() {
	if !g.Sends("labels", "taint") {
		return
	}
	for _, key := range slices.Sorted(maps.Keys(g.spec.Labels)) {
		reserved := slices.ContainsFunc(reservedLabelPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
		switch {
		case reserved:
			g.invalid(fmt.Sprintf("labels has the key %s, whose prefix EKS reserves", key),
				fmt.Sprintf("use %s, or a domain of your own before it.", key[strings.Index(key, "/")+1:]))
		case len(validation.IsQualifiedName(key)) > 0:
			g.invalid(fmt.Sprintf("labels has the key %s, which Kubernetes does not allow", key), qualifiedNameRemedy)
		}
	}
	for _, key := range g.spec.TaintKeys {
		if len(validation.IsQualifiedName(key)) > 0 {
			g.invalid(fmt.Sprintf("taint has the key %s, which Kubernetes does not allow", key), qualifiedNameRemedy)
		}
	}
}

// lastMinorWithAL2 is the last version of Kubernetes for which EKS has images of Amazon Linux 2.
const lastMinorWithAL2 = 32

var al2Successors = map[string]string{
	"AL2_x86_64": "AL2023_x86_64_STANDARD", "AL2_x86_64_GPU": "AL2023_x86_64_NVIDIA", "AL2_ARM_64": "AL2023_ARM_64_STANDARD",
}

func (g *group) checkVersion() {
	if !g.Sends("version", "ami_type") || !g.Knows("version") {
		return
	}
	own, server := model.Minor(g.spec.Version), model.Minor(g.cluster.version)
	if server == 0 && (own > 0 || al2Successors[g.spec.AMIType] != "") {
		g.notChecked("version", g.cluster.noVersion)
	}
	if own > 0 && server > 0 && !model.SupportedSkew(own, server) {
		g.refuse(codes.VersionSkew, fmt.Sprintf("version is %s, and the cluster's is %s", g.spec.Version, g.cluster.version),
			fmt.Sprintf(`set version = "%s", or leave it out.`, g.cluster.version),
			"A node group may be up to three minor versions older than its cluster, and never newer.")
		return
	}
	successor := al2Successors[g.spec.AMIType]
	if minor := cmp.Or(own, server); successor != "" && minor > lastMinorWithAL2 {
		g.invalid(fmt.Sprintf("ami_type is %s, which ends at Kubernetes 1.%d, and the group is of 1.%d", g.spec.AMIType, lastMinorWithAL2,
			minor),
			fmt.Sprintf(`set ami_type = "%s". Its user data is a NodeConfig, not bootstrap.sh.`, successor))
	}
}
