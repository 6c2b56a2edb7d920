package eks

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"
)

// The minor versions of Kubernetes on which a cluster can be created.
const (
	oldestMinor = 29
	newestMinor = 35
)

// UsualAddonVersion is offered for every add-on of the catalogue, unless Offer says otherwise.
const UsualAddonVersion = "v1.8.4-eksbuild.1"

// addonValues are the add-ons of the catalogue, with the JSON type of each configuration value. A dot leads into an object.
// An add-on with none takes any values.
var addonValues = map[string]map[string]string{
	"coredns": {
		"affinity": "object", "annotationTopologyMode": "string", "autoScaling": "object", "computeType": "string",
		"corefile": "string", "nodeSelector": "object", "podAnnotations": "object", "podDisruptionBudget": "object",
		"podLabels": "object", "replicaCount": "integer", "resources": "object", "tolerations": "array",
		"topologySpreadConstraints": "array",
	},
	"vpc-cni": {
		"enableNetworkPolicy": "string", "eniConfig": "object", "init": "object", "nodeAgent": "object", "resources": "object",
		"tolerations": "array", "env.AWS_VPC_K8S_CNI_CUSTOM_NETWORK_CFG": "string", "env.ENABLE_POD_ENI": "string",
		"env.ENABLE_PREFIX_DELEGATION": "string", "env.ENI_CONFIG_LABEL_DEF": "string", "env.MINIMUM_IP_TARGET": "string",
		"env.POD_SECURITY_GROUP_ENFORCING_MODE": "string", "env.WARM_IP_TARGET": "string", "env.WARM_PREFIX_TARGET": "string",
	},
	"amazon-cloudwatch-observability": nil,
	"aws-ebs-csi-driver":              nil,
	"aws-efs-csi-driver":              nil,
	"eks-node-monitoring-agent":       nil,
	"eks-pod-identity-agent":          nil,
	"kube-proxy":                      nil,
	"metrics-server":                  nil,
}

// Offer sets the versions of an add-on that run on a version of Kubernetes. The first is the default.
func (s *Server) Offer(addon, kubernetes string, versions ...string) {
	s.locked(func() { s.offers[[2]string{addon, kubernetes}] = versions })
}

func (s *Server) offered(addon, kubernetes string) []string {
	if versions, ok := s.offers[[2]string{addon, kubernetes}]; ok {
		return versions
	}
	if _, ok := addonValues[addon]; ok && (kubernetes == "" || supported(kubernetes)) {
		return []string{UsualAddonVersion}
	}
	return nil
}

// minorOf returns zero unless the version is written as 1.34 is.
func minorOf(version string) int {
	text, ok := strings.CutPrefix(version, "1.")
	minor, err := strconv.Atoi(text)
	if !ok || err != nil {
		return 0
	}
	return minor
}

func supported(version string) bool {
	return oldestMinor <= minorOf(version) && minorOf(version) <= newestMinor
}

func (s *Server) routeCatalogue() {
	s.offers = map[[2]string][]string{}
	s.handle("GET /cluster-versions", "DescribeClusterVersions", func(request) (object, error) {
		var versions []object
		for minor := newestMinor; minor >= oldestMinor; minor-- {
			version := fmt.Sprintf("1.%d", minor)
			versions = append(versions, object{
				"clusterVersion": version, "defaultVersion": version == s.config.Version, "versionStatus": "STANDARD_SUPPORT",
			})
		}
		return object{"clusterVersions": versions}, nil
	})
	s.handle("GET /addons/supported-versions", "DescribeAddonVersions", func(r request) (object, error) {
		name, kubernetes := r.URL.Query().Get("addonName"), r.URL.Query().Get("kubernetesVersion")
		var versions []object
		for i, version := range s.offered(name, kubernetes) {
			compatibility := object{"clusterVersion": cmp.Or(kubernetes, s.config.Version), "defaultVersion": i == 0}
			versions = append(versions, object{"addonVersion": version, "compatibilities": []object{compatibility}})
		}
		if versions == nil {
			return object{"addons": []object{}}, nil
		}
		return object{"addons": []object{{"addonName": name, "addonVersions": versions}}}, nil
	})
	s.handle("GET /addons/configuration-schemas", "DescribeAddonConfiguration", func(r request) (object, error) {
		name := r.URL.Query().Get("addonName")
		values, ok := addonValues[name]
		if !ok {
			return nil, invalidParameter("Addon %s specified is not supported", name)
		}
		schema, err := json.Marshal(object{
			"$schema": "http://json-schema.org/draft-06/schema#", "$ref": "#/definitions/Values",
			"definitions": object{"Values": schemaOf(values)},
		})
		return object{"addonName": name, "addonVersion": r.URL.Query().Get("addonVersion"), "configurationSchema": string(schema)}, err
	})
}

// membersOf returns the values that lie inside the object of this key.
func membersOf(values map[string]string, key string) map[string]string {
	members := map[string]string{}
	for path, kind := range values {
		if member, ok := strings.CutPrefix(path, key+"."); ok {
			members[member] = kind
		}
	}
	return members
}

func schemaOf(values map[string]string) object {
	properties := object{}
	for path, kind := range values {
		key, _, nested := strings.Cut(path, ".")
		properties[key] = object{"type": kind}
		if nested {
			properties[key] = schemaOf(membersOf(values, key))
		}
	}
	return object{"type": "object", "properties": properties, "additionalProperties": values == nil}
}

// checkConfiguration refuses what an add-on's schema does not allow. It returns the computeType, which may be empty.
func checkConfiguration(addon, text string) (computeType string, err error) {
	var given map[string]json.RawMessage
	if yaml.Unmarshal([]byte(text), &given) != nil {
		return "", invalidParameter("The ConfigurationValues provided is not in valid YAML or JSON format.")
	}
	problem := valuesProblem("$", addonValues[addon], given)
	if problem != "" {
		return "", invalidParameter(
			"ConfigurationValue provided in request is not supported: Json schema validation failed with error: [%s]", problem)
	}
	if raw, ok := given["computeType"]; ok {
		err = json.Unmarshal(raw, &computeType)
	}
	return computeType, err
}

func valuesProblem(path string, values map[string]string, given map[string]json.RawMessage) string {
	if values == nil {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		members := membersOf(values, key)
		want := values[key]
		if len(members) > 0 {
			want = "object"
		}
		switch found := jsonType(given[key]); {
		case want == "":
			return fmt.Sprintf("%s.%s: is not defined in the schema and the schema does not allow additional properties", path, key)
		case found != want:
			return fmt.Sprintf("%s.%s: %s found, %s expected", path, key, found, want)
		}
		var inner map[string]json.RawMessage
		if len(members) > 0 && json.Unmarshal(given[key], &inner) == nil {
			if problem := valuesProblem(path+"."+key, members, inner); problem != "" {
				return problem
			}
		}
	}
	return ""
}

func jsonType(value json.RawMessage) string {
	types := map[byte]string{'"': "string", '{': "object", '[': "array", 't': "boolean", 'f': "boolean", 'n': "null"}
	return cmp.Or(types[value[0]], "integer")
}
