package planning

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/check/codes"
	"terraform-provider-preflight/internal/check/wording"
	"terraform-provider-preflight/internal/input"
	"terraform-provider-preflight/internal/model/addonvalues"
	"terraform-provider-preflight/internal/planned"
)

const (
	cniAddon = "vpc-cni"
	dnsAddon = "coredns"
)

// addon returns the one of this name that the cluster has after the apply, or nil.
func (c *cluster) addon(name string) *planned.Addon {
	i := slices.IndexFunc(c.Addons, func(addon *planned.Addon) bool { return addon.Name == name && addon.Exists() })
	if i < 0 {
		return nil
	}
	return c.Addons[i]
}

func (c *cluster) checkAddon(addon *planned.Addon) {
	s := c.part(addon.Resource, check.Workloads)
	upgrades := c.Action == planned.Update && c.Sends("version")
	if !addon.Exists() || (addon.Action == planned.Keep && !upgrades) {
		return
	}
	if !addon.Outline {
		s.checkedArguments()
	}
	if addon.Name == "" {
		return
	}
	if addon.New() {
		c.checkAddonName(s, addon)
	}
	if addon.Sends("service_account_role_arn") {
		s.checkRoleAccount(codes.AddonConfigInvalid, "service_account_role_arn", addon.RoleARN)
	}
	version := c.checkAddonVersion(s, addon)
	if addon.Values != "" && addon.Sends("configuration_values", "addon_version") {
		s.checkAddonValues(addon, version)
	}
}

func (c *cluster) checkAddonName(s subject, addon *planned.Addon) {
	if first := c.addon(addon.Name); first != addon {
		s.refuse(codes.NameTaken, fmt.Sprintf("addon_name is %s, as is that of %s", addon.Name, first.Address), "keep one of the two.")
	}
	freed := slices.ContainsFunc(c.Addons, func(other *planned.Addon) bool { return other.Name == addon.Name && !other.Exists() })
	c.checkNameIsFree(s, input.AddonNames, "addon_name", addon.Name, freed)
}

var addonVersion = regexp.MustCompile(`^v\d+\.\d+\.\d+-eksbuild\.\w+$`)

// checkAddonVersion returns the version that the add-on will have, or why that is not known.
func (c *cluster) checkAddonVersion(s subject, addon *planned.Addon) input.Fact[string] {
	offered := input.Fact[[]input.AddonVersion]{Source: input.Source{Detail: c.noVersion}}
	if c.version != "" {
		offered = check.Get(c.Pass, input.AddonVersions, input.AddonRelease{Addon: addon.Name, Kubernetes: c.version})
	}
	unsupported := input.Fact[string]{Source: input.Source{Detail: "EKS does not offer the add-on's version"}}
	if !s.checks("version", offered.Source) {
		if addon.Version != "" && addon.Sends("addon_version") && !addonVersion.MatchString(addon.Version) {
			s.refuse(codes.AddonVersionUnsupported, fmt.Sprintf("addon_version is %s, which is not one of EKS's", addon.Version),
				"give one of the form v1.2.3-eksbuild.1, or leave it out.")
			return unsupported
		}
		if addon.Version != "" {
			return input.Known(addon.Version)
		}
		return input.Fact[string]{Source: offered.Source}
	}
	f := fault{code: codes.AddonVersionUnsupported}
	if !addon.Sends("addon_version") {
		f.code, f.stage = codes.VersionSkew, unnoticed
	}
	if len(offered.Value) == 0 {
		f.summary = fmt.Sprintf("addon_name is %s, which EKS does not offer for Kubernetes %s", addon.Name, c.version)
		f.remedy = "correct the name, or choose a version of Kubernetes for which aws eks describe-addon-versions lists it."
		s.report(f)
		return unsupported
	}
	usual := offered.Value[max(0, slices.IndexFunc(offered.Value, func(v input.AddonVersion) bool { return v.Default }))].Version
	version := cmp.Or(addon.Version, usual)
	if addon.Newest {
		version = offered.Value[0].Version
	}
	if !addon.Knows("addon_version") {
		return planned.Unknown[string]()
	}
	isOffered := slices.ContainsFunc(offered.Value, func(v input.AddonVersion) bool { return v.Version == version })
	if isOffered || (!addon.Sends("addon_version") && !c.Sends("version")) {
		return input.Known(version)
	}
	var names []string
	for _, v := range offered.Value {
		names = append(names, v.Version)
	}
	f.summary = fmt.Sprintf("addon_version is %s, which EKS does not offer for Kubernetes %s", version, c.version)
	f.evidence = []string{fmt.Sprintf("For %s it offers %s.", addon.Name, wording.List(names))}
	f.remedy = fmt.Sprintf(`set addon_version = "%s", the default.`, usual)
	s.report(f)
	return unsupported
}

// checkAddonValues quotes keys and never values, which may be secrets.
func (s subject) checkAddonValues(addon *planned.Addon, version input.Fact[string]) {
	const topic = "configuration_values"
	values, err := addonvalues.Parse(addon.Values)
	if err != nil {
		s.refuse(codes.AddonConfigInvalid, "configuration_values is neither JSON nor YAML of an object",
			"write it with jsonencode or yamlencode.")
		return
	}
	if !s.has(topic, version.Source) {
		return
	}
	schema := check.Get(s.Pass, input.AddonSchemas, input.AddonBuild{Addon: addon.Name, Version: version.Value})
	if !s.has(topic, schema.Source) {
		return
	}
	violations, err := values.Check(schema.Value)
	if err != nil {
		s.notChecked(topic, "the add-on's schema cannot be read")
		return
	}
	s.checked(topic)
	if len(violations) == 0 {
		return
	}
	const shown = 5
	var evidence, remedies []string
	for _, violation := range violations[:min(len(violations), shown)] {
		problem, remedy := describeViolation(violation, addon.ValuesSensitive)
		evidence = append(evidence, problem)
		remedies = append(remedies, remedy)
	}
	command := fmt.Sprintf("aws eks describe-addon-configuration --addon-name %s --addon-version %s",
		wording.ShellQuote(addon.Name), wording.ShellQuote(version.Value))
	s.refuse(codes.AddonConfigInvalid,
		fmt.Sprintf("configuration_values does not fit the schema of %s %s, in %s", addon.Name, version.Value,
			wording.Count(len(violations), "place")),
		fmt.Sprintf("%s. The schema is in %s", strings.Join(remedies, "; "), command), evidence...)
}

func describeViolation(v addonvalues.Violation, sensitive bool) (problem, remedy string) {
	path := v.Path
	if sensitive {
		path = v.SchemaPath
	}
	switch {
	case v.Kind == addonvalues.UnknownKey && v.Meant != "":
		return path + " is not in the schema.", "write " + v.Meant
	case v.Kind == addonvalues.UnknownKey:
		return path + " is not in the schema.", "leave out " + path
	case v.Kind == addonvalues.WrongType && v.Want == "string" && v.Got != "null":
		return fmt.Sprintf("%s is of type %s, and must be a string.", path, v.Got), "put the value of " + path + " in quotes"
	case v.Kind == addonvalues.WrongType:
		return fmt.Sprintf("%s is of type %s, and must be of type %s.", path, v.Got, v.Want),
			fmt.Sprintf("make %s of type %s", path, v.Want)
	case v.Kind == addonvalues.NotAllowed:
		return path + " has a value that the schema does not list.", fmt.Sprintf("set %s to one of %s", path, v.Want)
	case v.Kind == addonvalues.MissingKey:
		return fmt.Sprintf("%s lacks %s.", path, v.Want), "add " + v.Want
	}
	return fmt.Sprintf("%s does not meet the schema's %s.", path, v.Want), "correct " + path
}
