package forecast_test

import (
	"bytes"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"terraform-provider-preflight/internal/check"
	"terraform-provider-preflight/internal/forecast"
	"terraform-provider-preflight/internal/report"
	"terraform-provider-preflight/internal/tfplan"
)

type object = map[string]any

// plan is testdata/linked.json, which Terraform made of internal/acceptance/testdata/plans/linked.
type plan object

const (
	cluster  = "module.eks.module.cluster.aws_eks_cluster.this"
	group    = `module.eks.module.group["web"].aws_eks_node_group.this`
	template = `module.eks.module.group["web"].aws_launch_template.this`
	cni      = `module.eks.aws_eks_addon.before_compute["vpc-cni"]`
)

func load(t *testing.T) plan {
	t.Helper()
	content, err := os.ReadFile("testdata/linked.json")
	if err != nil {
		t.Fatal(err)
	}
	return parse(string(content))
}

func parse(text string) (value object) {
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	return value
}

func (p plan) change(address string) object {
	for _, change := range p["resource_changes"].([]any) {
		if change.(object)["address"] == address {
			return change.(object)["change"].(object)
		}
	}
	panic("no change of " + address)
}

// set makes the attributes known.
func (p plan) set(address, attributes string) {
	for name, value := range parse(attributes) {
		p.change(address)["after"].(object)[name] = value
		delete(p.change(address)["after_unknown"].(object), name)
	}
}

func (p plan) remove(prefix string) {
	p["resource_changes"] = slices.DeleteFunc(p["resource_changes"].([]any), func(change any) bool {
		return strings.HasPrefix(change.(object)["address"].(string), prefix)
	})
}

// add adds a resource that the configuration does not show.
func (p plan) add(address, after, unknown string) {
	kind, name, _ := strings.Cut(address, ".")
	p["resource_changes"] = append(p["resource_changes"].([]any), object{
		"address": address, "mode": "managed", "type": kind, "name": name,
		"change": object{"actions": []any{"create"}, "after": parse(after), "after_unknown": parse(unknown)},
	})
}

// keep turns the plan into one of a cluster that exists.
func (p plan) keep() {
	for _, change := range p["resource_changes"].([]any) {
		c := change.(object)["change"].(object)
		c["after"].(object)["id"] = change.(object)["address"]
		c["actions"], c["before"], c["after_unknown"] = []any{"no-op"}, maps.Clone(c["after"].(object)), object{}
	}
	for _, change := range p["resource_changes"].([]any) {
		if after := change.(object)["change"].(object)["after"].(object); strings.HasPrefix(change.(object)["type"].(string), "aws_eks_") {
			after["cluster_name"] = "lab"
		}
	}
}

func (p plan) judge(t *testing.T, options forecast.Options) (check.Result, error) {
	t.Helper()
	text, err := json.Marshal(p)
	if err != nil {
		t.Fatal(err)
	}
	read, err := tfplan.Read(bytes.NewReader(text))
	if err != nil {
		return check.Result{}, err
	}
	return forecast.OfTerraform(t.Context(), read, options)
}

const (
	natRoutes     = "module.network.aws_route.nat"
	hopLimitOfOne = `{"metadata_options": [{"http_put_response_hop_limit": 1}]}`
	controller    = `{"chart": "aws-load-balancer-controller", "set": [{"name": "clusterName"}]`
)

func endpoints(services ...string) func(plan) {
	return func(p plan) {
		p.remove(natRoutes)
		for _, service := range services {
			kind := `"Interface", "private_dns_enabled": true`
			if service == "s3" {
				kind = `"Gateway"`
			}
			p.add("aws_vpc_endpoint."+strings.ReplaceAll(service, ".", "_"),
				`{"service_name": "com.amazonaws.us-east-1.`+service+`", "vpc_endpoint_type": `+kind+`}`, `{"vpc_id": true}`)
		}
		// This stands for the association of the gateway endpoint with the private tables.
		p.add("aws_vpc_endpoint_route_table_association.s3", `{}`, `{"route_table_id": true}`)
	}
}

func TestFaultsAndTheirNearMisses(t *testing.T) {
	for _, c := range []struct {
		name        string
		change      func(plan)
		roots, says string
	}{
		{"as it is", func(plan) {}, "", "network plugin"},
		{"no CNI", func(p plan) { p.remove(cni) }, "cni_missing", "before_compute = true"},
		{"Cilium by Helm", func(p plan) {
			p.remove(cni)
			p.add("helm_release.network", `{"chart": "cilium"}`, `{}`)
		}, "", "network plugin"},
		{"Calico by its operator", func(p plan) {
			p.remove(cni)
			p.add("helm_release.this", `{"chart": "tigera-operator"}`, `{}`)
		}, "", "network plugin"},
		{"Cilium from outside the plan", func(p plan) {
			p.remove(cni)
			p.set(group, `{"taint": [{"key": "node.cilium.io/agent-not-ready"}]}`)
		}, "", "another than the VPC CNI"},
		{"a release that is no CNI", func(p plan) {
			p.remove(cni)
			p.add("helm_release.mesh", `{"chart": "istio-cni"}`, `{}`)
		}, "cni_missing", ""},
		{"no CNI and no node to wait for", func(p plan) {
			p.remove("module.eks.aws_eks_addon")
			p.set(group, `{"scaling_config": [{"min_size": 0, "desired_size": 0, "max_size": 3}]}`)
		}, "", ""},
		{"no compute", func(p plan) { p.remove(group) }, "addon_config_invalid", "makes no nodes"},
		{"self-managed nodes", func(p plan) {
			p.remove(group)
			p.add("aws_autoscaling_group.nodes", `{}`, `{}`)
		}, "", ""},
		{"Karpenter", func(p plan) {
			p.remove(group)
			p.add("aws_sqs_queue.karpenter", `{}`, `{}`)
		}, "", ""},
		{"a stack that makes no nodes", func(p plan) {
			p.remove(group)
			p.add("aws_cloudformation_stack.telemetry", `{"template_body": "{}"}`, `{}`)
		}, "addon_config_invalid", ""},
		{"a part of Auto Mode", func(p plan) { p.set(cluster, `{"compute_config": [{"enabled": true}]}`) },
			"cluster_config_invalid", "only a part of Auto Mode"},
		{"a public range for Services", func(p plan) {
			p.set(cluster, `{"kubernetes_network_config": [{"service_ipv4_cidr": "11.0.0.0/16"}]}`)
		},
			"cluster_config_invalid", "not a private range"},

		{"no NAT", func(p plan) { p.remove(natRoutes) }, "subnet_unsuitable", "has no default route"},
		{"a route whose table is not shown", func(p plan) {
			p.remove(natRoutes)
			p.add("aws_route.hub", `{"destination_cidr_block": "0.0.0.0/0", "transit_gateway_id": "tgw-1"}`, `{"route_table_id": true}`)
		}, "", "not checked, since the plan does not show what aws_route.hub is for"},
		{"a private cluster", endpoints("ec2", "ecr.api", "ecr.dkr", "s3"), "", "routes"},
		{"a private cluster without EC2's endpoint", endpoints("ecr.api", "ecr.dkr", "s3"), "subnet_unsuitable", "endpoint for ec2"},
		{"narrow public access alone", func(p plan) {
			vpc := p.change(cluster)["after"].(object)["vpc_config"].([]any)[0].(object)
			vpc["endpoint_private_access"], vpc["public_access_cidrs"] = false, []any{"198.51.100.0/24"}
			delete(p.change(cluster)["after_unknown"].(object)["vpc_config"].([]any)[0].(object), "public_access_cidrs")
		}, "subnet_unsuitable", "add <the address of module.network.aws_nat_gateway.this[0]>/32"},
		{"DHCP options without a domain", func(p plan) {
			p.add("aws_vpc_dhcp_options.this", `{"domain_name_servers": ["10.0.0.2"]}`, `{}`)
			p.add("aws_vpc_dhcp_options_association.this", `{}`, `{"vpc_id": true, "dhcp_options_id": true}`)
		}, "", "have no domain-name,"},

		{"no policy for the CNI", func(p plan) {
			p.remove(`module.eks.module.cluster.module.nodes.aws_iam_role_policy_attachment.this["AmazonEKS_CNI`)
		}, "node_role_invalid", "AmazonEKS_CNI_Policy"},
		{"a CNI with its own role", func(p plan) {
			p.remove(`module.eks.module.cluster.module.nodes.aws_iam_role_policy_attachment.this["AmazonEKS_CNI`)
			p.set(cni, `{"service_account_role_arn": "arn:aws:iam::111122223333:role/cni"}`)
		}, "", ""},
		{"a policy whose role is not shown", func(p plan) {
			p.remove("module.eks.module.cluster.module.nodes.aws_iam_role_policy_attachment")
			p.add("aws_iam_role_policy_attachment.all", `{"policy_arn": "arn:aws:iam::aws:policy/Own"}`, `{"role": true}`)
		}, "", "role's policies of " + group},

		{"a hop limit of 1", func(p plan) {
			p.set(template, hopLimitOfOne)
			p.add("helm_release.controller", controller+`}`, `{}`)
		}, "addon_config_invalid", "vpcId"},
		{"a controller that is told its VPC", func(p plan) {
			p.set(template, hopLimitOfOne)
			p.add("helm_release.controller", controller+`, "values": ["vpcId: vpc-1"]}`, `{}`)
		}, "", ""},
		{"no hop limit", func(p plan) { p.add("helm_release.controller", controller+`}`, `{}`) }, "", ""},

		{"a fault that the apply does not touch", func(p plan) {
			p.set(group, `{"ami_type": "AL2_x86_64"}`)
			p.keep()
		}, "", "Status: healthy"},
		{"an upgrade past Amazon Linux 2", func(p plan) {
			p.set(group, `{"ami_type": "AL2_x86_64", "version": "1.32"}`)
			p.keep()
			p.set(group, `{"version": "1.33"}`)
			p.change(group)["actions"] = []any{"update"}
		}, "node_group_config_invalid", "AWS would refuse it at once"},
		{"a destroy", func(p plan) {
			p.keep()
			for _, change := range p["resource_changes"].([]any) {
				c := change.(object)["change"].(object)
				c["actions"], c["after"] = []any{"delete"}, nil
			}
		}, "", "Status: healthy"},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := load(t)
			c.change(p)
			result, err := p.judge(t, forecast.Options{Offline: true})
			if err != nil {
				t.Fatal(err)
			}
			text := report.Text(result)
			if strings.Join(result.RootCodes(), " ") != c.roots || !strings.Contains(text, c.says) || strings.Contains(text, "(planned)") {
				t.Errorf("want the root causes %q and %q in:\n%s", c.roots, c.says, text)
			}
		})
	}
}

// The wrong region or account would lack the plan's subnets and roles.
func TestAnAccountThatIsNotShownIsNotAsked(t *testing.T) {
	for expressions, want := range map[string]string{
		`{"region": {"references": ["local.region"]}}`:                    "--region",
		`{"assume_role": [{"role_arn": {"references": ["local.role"]}}]}`: "--profile",
	} {
		p := load(t)
		for _, provider := range p["configuration"].(object)["provider_config"].(object) {
			provider.(object)["expressions"] = parse(expressions)
		}
		for _, change := range p["resource_changes"].([]any) {
			delete(change.(object)["change"].(object)["after"].(object), "region")
			delete(change.(object)["change"].(object)["after"].(object), "availability_zone")
		}
		t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:1")
		t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
		result, err := p.judge(t, forecast.Options{})
		if text := report.Text(result); err != nil || !strings.Contains(text, want) || len(result.Findings) > 0 {
			t.Errorf("with %s: %v\n%s", expressions, err, text)
		}
	}
}

// damage replaces one value anywhere in a tree.
func damage(random *rand.Rand, node any) any {
	replacements := []any{nil, true, "", "a.b[", 7.0, []any{}, []any{nil}, object{}, object{"references": []any{"var", "module.", "each"}}}
	switch node := node.(type) {
	case object:
		if keys := slices.Sorted(maps.Keys(node)); len(keys) > 0 && random.IntN(8) > 0 {
			key := keys[random.IntN(len(keys))]
			node[key] = damage(random, node[key])
			return node
		}
	case []any:
		if len(node) > 0 && random.IntN(8) > 0 {
			i := random.IntN(len(node))
			node[i] = damage(random, node[i])
			return node
		}
	}
	return replacements[random.IntN(len(replacements))]
}

func TestADamagedPlanIsJudgedOrRefused(t *testing.T) {
	random, judged := rand.New(rand.NewPCG(22, 1)), 0
	for i := range 500 {
		p := load(t)
		part := []string{"resource_changes", "configuration"}[i%2]
		p[part] = damage(random, p[part])
		result, err := p.judge(t, forecast.Options{Offline: true})
		if err != nil {
			continue
		}
		judged++
		// The instance type is a sensitive variable.
		if text := report.Text(result); strings.Contains(text, "(planned)") || strings.Contains(text, "m5.large") {
			t.Fatal(text)
		}
	}
	if judged < 100 {
		t.Errorf("only %d plans were judged", judged)
	}
}

// The fixture has no provider block, so each of its modules has a key of its own for the same provider.
func TestModulesShareTheProviderThatNobodyConfigures(t *testing.T) {
	content, err := os.Open("testdata/linked.json")
	if err != nil {
		t.Fatal(err)
	}
	defer content.Close()
	read, err := tfplan.Read(content)
	if err != nil {
		t.Fatal(err)
	}
	resources := read.OfType("aws_vpc", "aws_eks_cluster")
	if len(resources) != 2 || resources[0].ProviderKey() != resources[1].ProviderKey() {
		t.Errorf("the VPC and the cluster have different providers: %v", resources)
	}
}
