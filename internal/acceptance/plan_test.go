package acceptance

import (
	"crypto/rand"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/kms"

	"terraform-provider-preflight/internal/lab"
	"terraform-provider-preflight/internal/lab/cloud"
	"terraform-provider-preflight/internal/lab/eks"
)

const (
	invalidGroup   = "node_group_config_invalid"
	invalidCluster = "cluster_config_invalid"
	invalidEntry   = "access_entry_invalid"
	invalidAddon   = "addon_config_invalid"
	badSubnet      = "subnet_unsuitable"
)

func TestPlanForeseesThePartsThatFail(t *testing.T) {
	t.Parallel()
	const (
		group  = "aws_eks_node_group."
		addon  = "aws_eks_addon."
		entry  = "aws_eks_access_entry."
		policy = "aws_eks_access_policy_association."
	)
	faults := map[string]planFault{
		group + "arm_on_x86":     {invalidGroup, `set ami_type = "AL2023_ARM_64_STANDARD"`, "not a valid instance type"},
		group + "al2":            {invalidGroup, `set ami_type = "AL2023_x86_64_STANDARD"`, "1.32 or earlier"},
		group + "too_old":        {"version_skew", `set version = "1.34"`, "does not support"},
		group + "no_such_type":   {"instance_type_unavailable", "m5.lage", "do not exist"},
		group + "not_in_zone":    {"instance_type_unavailable", "not offered in us-east-1e", "requested Availability Zone"},
		group + "sizes":          {invalidGroup, "set desired_size = 2", "minSize"},
		group + "label":          {invalidGroup, "kubernetes.io/role", "reserved prefixes"},
		group + "taint":          {invalidGroup, "bad key", "invalid taint"},
		group + "disk":           {invalidGroup, "disk_size", "Disk size"},
		group + "type_twice":     {invalidGroup, "instance_type", "Cannot specify instance types"},
		group + "pinned":         {invalidGroup, "network_interfaces", "must not specify a subnet"},
		group + "custom":         {invalidGroup, "CUSTOM", "Custom ami type"},
		group + "closed_key":     {invalidGroup, "aws_kms_key.closed", "InvalidKMSKey"},
		group + "public":         {badSubnet, "map_public_ip_on_launch", "Ec2SubnetInvalidConfiguration"},
		group + "isolated":       {badSubnet, "aws_subnet.isolated", "failed to join"},
		group + "full":           {badSubnet, "11 free addresses", "InsufficientFreeAddresses"},
		group + "filtered":       {badSubnet, "aws_network_acl.closed", "failed to join"},
		group + "other_vpc":      {badSubnet, "module.network.aws_vpc.this", "must belong to the VPC"},
		group + "no_cni_policy":  {"node_role_invalid", "AmazonEKS_CNI_Policy", "Unhealthy nodes"},
		group + "no_pull_policy": {"node_role_invalid", "ecr:BatchGetImage", "Unhealthy nodes"},
		group + "wrong_role":     {"node_role_invalid", "ec2.amazonaws.com", "service principals"},

		addon + "version": {"addon_version_unsupported", eks.UsualAddonVersion, "version specified is not supported"},
		addon + "name":    {"addon_version_unsupported", "ebs-csi", "not supported in 1.34"},
		addon + "key":     {invalidAddon, "write replicaCount", "not defined in the schema"},
		addon + "type":    {invalidAddon, "env.ENABLE_PREFIX_DELEGATION in quotes", "string expected"},
		addon + "syntax":  {invalidAddon, "neither JSON nor YAML", "valid YAML or JSON"},
		addon + "account": {invalidAddon, "another account", "Cross-account"},

		entry + "creator": {invalidEntry, "cluster's creator", "already in use"},
		entry + "masters": {invalidEntry, "AmazonEKSClusterAdminPolicy", "cannot start with system:"},
		entry + "linked":  {invalidEntry, "service-linked", "Service Linked Role"},
		entry + "user":    {invalidEntry, "only a role", "must be an IAM role"},
		entry + "twice":   {invalidEntry, entry + "sound", "already in use"},
		entry + "managed": {invalidEntry, group + "sound", "already in use"},
		policy + "iam":    {invalidEntry, "not an access policy", "policyArn"},
		policy + "nodes":  {invalidEntry, "EC2_LINUX", "STANDARD"},
		policy + "scope":  {invalidEntry, "no namespaces", "access scope"},

		"aws_eks_fargate_profile.public":    {"fargate_subnet_public", "module.network.aws_internet_gateway.this", "not a private subnet"},
		"aws_eks_fargate_profile.namespace": {"fargate_profile_invalid", "my_shop", "namespace provided is invalid"},
	}
	m := newPlanModule(t, "parts", lab.Options{})
	path := m.show()

	content, err := os.ReadFile(filepath.Join(lab.ModuleRoot(), "examples/permissions/prerequisites-policy.json"))
	must(t, err)
	var generated struct{ Statement []struct{ Action []string } }
	must(t, json.Unmarshal(content, &generated))
	reader := m.lab.User
	reader.AWS = m.lab.AWS.NewUser(cloud.Account, "reader")
	m.lab.AWS.AllowOnly(reader.AWS.Principal, generated.Statement[0].Action...)
	d := judgeAs(t, reader, path)
	hasExactly(t, d, faults)
	neverSays(t, d.Report, "Warning", "denied", "failed", "(planned)")
	m.failsAlike(faults)
}

func TestPlanForeseesTheClustersThatFail(t *testing.T) {
	t.Parallel()
	const cluster = "aws_eks_cluster."
	faults := map[string]planFault{
		cluster + "version":   {invalidCluster, `set version = "1.34"`, "unsupported Kubernetes version"},
		cluster + "patch":     {invalidCluster, `set version = "1.34"`, "unsupported Kubernetes version"},
		cluster + "one_zone":  {badSubnet, "only in us-east-1a", "two different AZs"},
		cluster + "old_zone":  {badSubnet, "use1-az3", "UnsupportedAvailabilityZone"},
		cluster + "endpoints": {invalidCluster, "endpoint_private_access = true", "cannot be false"},
		cluster + "services":  {invalidCluster, `service_ipv4_cidr = "172.20.0.0/16"`, "overlaps"},
		cluster + "group":     {invalidCluster, "aws_security_group.other", "same VPC"},
		cluster + "pools":     {invalidCluster, "node_role_arn", "nodeRoleArn"},
		cluster + "auto_mode": {invalidCluster, "API_AND_CONFIG_MAP", "authentication mode"},
		cluster + "remote":    {invalidCluster, "overlaps 192.168.0.0/16", "overlaps"},
		cluster + "account":   {invalidCluster, "another account", "Cross-account"},
		cluster + "role":      {invalidCluster, "does not trust eks.amazonaws.com", "trusted entity"},
	}
	m := newPlanModule(t, "clusters", lab.Options{})
	hasExactly(t, m.judge(m.show()), faults)
	m.failsAlike(faults)
}

func TestPlanJudgesArguments(t *testing.T) {
	t.Parallel()
	const group, entry, pod = "aws_eks_node_group.", "aws_eks_access_entry.", "aws_eks_pod_identity_association."
	const profile, invalidProfile, invalidPod = "aws_eks_fargate_profile.", "fargate_profile_invalid", "pod_identity_misconfigured"
	m := newPlanModule(t, "arguments", lab.Options{})
	path := m.show()
	calls := len(m.lab.AWS.Calls())
	// Without a data source, only the credentials tell the account and the partition.
	offline := map[string]planFault{
		group + "name":              {code: invalidGroup, says: "my.group"},
		group + "second":            {code: "name_taken", says: group + "first"},
		group + "label":             {code: invalidGroup, says: "bad key!"},
		group + "sizes":             {code: invalidGroup, says: "set max_size = 3"},
		group + "remote":            {code: invalidGroup, says: "remote_access"},
		group + "unnamed":           {code: invalidGroup, says: "neither id nor name"},
		group + "image_and_type":    {code: invalidGroup, says: "leave ami_type out"},
		group + "image_and_version": {code: invalidGroup, says: "release_version"},
		group + "profile":           {code: invalidGroup, says: "iam_instance_profile"},
		"aws_eks_addon.second":      {code: "name_taken", says: "aws_eks_addon.first"},
		entry + "user_name":         {code: invalidEntry, says: "eks:me"},
		entry + "node_name":         {code: invalidEntry, says: "user_name is set"},
		entry + "node_groups":       {code: invalidEntry, says: "kubernetes_groups is set"},
		entry + "session":           {code: invalidEntry, says: "issuer_arn"},
		profile + "name":            {code: invalidProfile, says: "my.profile"},
		profile + "label":           {code: invalidProfile, says: "bad key!"},
		profile + "six":             {code: invalidProfile, says: "6 times"},
		profile + "role":            {code: "fargate_role_invalid", says: "eks-fargate-pods.amazonaws.com"},
		pod + "second":              {code: "name_taken", says: pod + "first"},
		pod + "namespace":           {code: invalidPod, says: "team-*"},
		pod + "account":             {code: invalidPod, says: "my_app"},
		pod + "trust":               {code: invalidPod, says: "pods.eks.amazonaws.com"},

		"aws_eks_addon.version":       {code: "addon_version_unsupported", says: "v1.2.3-eksbuild.1"},
		"aws_eks_cluster.key":         {code: invalidCluster, says: "a key in eu-west-1"},
		"aws_eks_cluster.ipv6":        {code: invalidCluster + " " + badSubnet, says: "on an IPv6 cluster"},
		"aws_eks_cluster.remote":      {code: invalidCluster, says: "overlaps 172.20.0.0/16 of service_ipv4_cidr"},
		"aws_eks_cluster.remote_mode": {code: invalidCluster, says: "CONFIG_MAP"},

		"aws_eks_access_policy_association.scope": {code: invalidEntry, says: "its type is cluster"},
		"aws_eks_identity_provider_config.users":  {code: invalidCluster, says: "username_prefix"},
		"aws_eks_identity_provider_config.groups": {code: invalidCluster, says: "groups_prefix"},
	}
	d := m.judge(path, "--offline")
	hasExactly(t, d, offline)
	says(t, d.Report, "not checked, since --offline makes no call to AWS")
	if made := m.lab.AWS.Calls()[calls:]; len(made) > 0 {
		t.Errorf("--offline called %v", made)
	}

	m.lab.AWS.Deny(m.lab.User.AWS.Principal, "ec2:*", "eks:*", "iam:*", "servicequotas:*")
	offline[group+"other_account"] = planFault{code: "node_role_invalid", says: "another account"}
	offline[entry+"foreign_nodes"] = planFault{code: invalidEntry, says: "another account"}
	offline[pod+"foreign"] = planFault{code: invalidPod, says: "another account"}
	offline["aws_eks_access_policy_association.partition"] = planFault{code: invalidEntry, says: `policy_arn = "arn:aws:eks::aws:`}
	d = m.judge(path)
	hasExactly(t, d, offline)
	says(t, d.Report, "[permission_missing]", "not checked, since eks:DescribeClusterVersions is denied")

	if d := m.judge(path, "--offline", "--ignore", "*_invalid,name_taken,*_un*", "--ignore", "*:"+pod+"*"); !d.Healthy {
		t.Errorf("with every error ignored:\n%s", d.Report)
	}
}

func TestPlanForeseesTheWaitsThatNeverEnd(t *testing.T) {
	t.Parallel()
	const nodes, dns, cluster = "aws_eks_node_group.this[0]", "aws_eks_addon.dns[0]", "module.cluster.aws_eks_cluster.this"
	for _, c := range []struct {
		fault, object, failsAt string
		planFault
	}{
		{fault: "none"},
		{fault: "none-on-fargate"},
		{"no-cni", cluster, nodes, planFault{"cni_missing", "before_compute = true", "Unhealthy nodes"}},
		{"cni-last", "aws_eks_addon.cni_last[0]", nodes, planFault{"cni_missing", nodes, "Unhealthy nodes"}},
		{"no-nodes", dns, dns, planFault{invalidAddon, "makes no nodes", "timeout"}},
		{"no-profile", "aws_eks_fargate_profile.shop[0]", dns, planFault{"fargate_no_profile", `k8s-app = "kube-dns"`, "timeout"}},
		{"dns-first", dns, dns, planFault{"fargate_pod_predates_profile", "aws_eks_fargate_profile.late[0]", "timeout"}},
	} {
		t.Run(c.fault, func(t *testing.T) {
			t.Parallel()
			m := newPlanModule(t, "order", lab.Options{Settings: eks.Settings{ProfileCreate: 3 * time.Second}})
			d := m.judge(m.show("fault=" + c.fault))
			neverSays(t, d.Report, "Warning")
			found, failed := map[string]planFault{c.object: c.planFault}, map[string]planFault{c.failsAt: c.planFault}
			if c.code == "" {
				found, failed = nil, nil
			}
			hasExactly(t, d, found)
			m.failsAlike(failed)
		})
	}
}

func TestPlanFollowsLinksThroughModules(t *testing.T) {
	t.Parallel()
	const group = `module.eks.module.group["web"].aws_eks_node_group.this`
	for _, program := range []string{"terraform", "tofu"} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			m := newPlanModule(t, "linked", lab.Options{})
			m.Program = program
			sound := m.judge(m.show())
			hasExactly(t, sound, nil)
			says(t, sound.Report,
				"launch template, instance types, role, subnets, routes, network ACLs, network plugin, vCPU quota of "+group)
			neverSays(t, sound.Report, "Warning")

			hasExactly(t, m.judge(m.show("before_compute=false", "nat=false", "dns_hostnames=false", `zones=["us-east-1e"]`)),
				map[string]planFault{
					`module.eks.aws_eks_addon.this["vpc-cni"]`:       {code: "cni_missing", says: "before_compute = true"},
					"module.eks.module.cluster.aws_eks_cluster.this": {code: badSubnet + " " + badSubnet, says: "us-east-1e"},
					"module.network.aws_vpc.this":                    {code: "vpc_dns_disabled", says: "enable_dns_hostnames"},
					group: {
						code: "instance_type_unavailable " + badSubnet, says: "route 0.0.0.0/0 to a NAT gateway",
					},
				})

			path := m.show("instance_type=hunter2.large", `values={"env": {"WARM_IP_TARGET": 424242}, "token": "hunter3"}`)
			hasExactly(t, m.judge(path), map[string]planFault{
				`module.eks.aws_eks_addon.before_compute["vpc-cni"]`: {code: invalidAddon, says: "env.WARM_IP_TARGET is of type number"},
				group: {code: "instance_type_unavailable", says: "(sensitive value)"},
			})
			for _, format := range []string{"text", "json", "junit"} {
				output, _ := commandLine{t: t, env: m.lab.User.AWSEnv()}.run("plan", path, "--output", format)
				neverSays(t, string(output), "hunter", "424242")
			}
		})
	}
}

func TestPlanBlamesOnlyTheSubnetsThatAreUsed(t *testing.T) {
	t.Parallel()
	const group = ".aws_eks_node_group.this"
	m := newPlanModule(t, "picked", lab.Options{})
	path := m.show()
	notOffered := planFault{"instance_type_unavailable", "not offered in us-east-1e", "requested Availability Zone"}
	faults := map[string]planFault{"module.all" + group: notOffered}
	d := m.judge(path)
	hasExactly(t, d, faults)
	says(t, d.Report, "They are module.all"+group+", module.tail"+group+".", "Warning: module.filtered"+group, "Not confirmed")
	neverSays(t, d.Report, "Warning: module.head", "Warning: module.cluster", "--source")

	elsewhere := filepath.Join(t.TempDir(), "plan.json")
	must(t, os.Rename(path, elsewhere))
	unread := m.judge(elsewhere)
	hasExactly(t, unread, nil)
	says(t, unread.Report, "not offered in us-east-1e", "--source")
	hasExactly(t, m.judge(elsewhere, "--source", m.Dir), faults)
	faults["module.tail"+group] = notOffered
	m.failsAlike(faults)
}

func TestPlanReadsTheAccount(t *testing.T) {
	t.Parallel()
	m := newPlanModule(t, "account", lab.Options{})
	leftover := "old-" + strings.ToLower(rand.Text()[:8])
	_, err := cloud.Logs().CreateLogGroup(t.Context(),
		&cloudwatchlogs.CreateLogGroupInput{LogGroupName: new("/aws/eks/" + leftover + "/cluster")})
	must(t, err)
	key, err := cloud.KMS().CreateKey(t.Context(), &kms.CreateKeyInput{})
	must(t, err)
	m.lab.AWS.SetQuota(cloud.StandardVCPUQuota, 40)
	m.lab.AWS.SetQuota(cloud.VPCQuota, 1)
	m.lab.AWS.SetQuota(cloud.AddressQuota, 0)
	faults := map[string]planFault{
		"aws_eks_node_group.large":      {"quota_exceeded", "the apply adds 48", "VcpuLimitExceeded"},
		"aws_eks_access_entry.this":     {invalidEntry, "CONFIG_MAP", "authentication mode"},
		"aws_vpc.this":                  {"quota_exceeded", "--quota-code " + cloud.VPCQuota, "VpcLimitExceeded"},
		"aws_eip.this":                  {"quota_exceeded", "--quota-code " + cloud.AddressQuota, "AddressLimitExceeded"},
		"aws_cloudwatch_log_group.this": {"name_taken", "delete-log-group", "already exists"},
	}
	path := m.show("leftover=" + leftover)
	hasExactly(t, m.judge(path), faults)

	stranger := judgeAs(t, m.lab.OtherAccount(), path, "--ignore", invalidEntry)
	hasExactly(t, stranger, nil)
	says(t, stranger.Report, "the credentials are of account "+cloud.OtherAccount)

	m.lab.AWS.EncryptVolumesWith(*key.KeyMetadata.Arn)
	says(t, m.judge(path).Report, "the account's default, "+*key.KeyMetadata.Arn+", which Auto Scaling may not use, in 2 resources")
	faults["aws_eks_node_group.spot"] = planFault{applySays: "InvalidKMSKey"}
	m.failsAlike(faults)

	must(t, os.Remove(filepath.Join(m.Dir, "terraform.tfstate")))
	says(t, m.judge(m.show("leftover="+leftover)).Report, "name is lab, and the region already has such a cluster [name_taken]")
}

func TestPlanOfALivingCluster(t *testing.T) {
	t.Parallel()
	const cluster, shop = "module.cluster.aws_eks_cluster.this", `aws_eks_fargate_profile.this["shop"]`
	ctx := t.Context()
	m := newPlanModule(t, "living", lab.Options{})
	l := m.lab
	m.apply("-var=kubernetes_version=1.34")
	must(t, l.AddNamespace(ctx, "shop", nil))
	must(t, l.Create(ctx, lab.Deployment("shop", "web", nil)))
	must(t, l.AwaitRollout(ctx, "shop", "web"))

	unchanged := m.judge(m.show("kubernetes_version=1.34"))
	hasExactly(t, unchanged, nil)
	neverSays(t, unchanged.Report, "Warning", "Not proved")

	l.EKS.AddInsight(eks.Insight{Name: "Deprecated APIs", Kubernetes: "1.35", Status: "ERROR", Reason: "In use."})
	l.EKS.Offer("kube-proxy", "1.35", "v1.35.0-eksbuild.1")
	upgrade := m.show("kubernetes_version=1.35", `namespaces={shop="store"}`)
	hasExactly(t, m.judge(upgrade), map[string]planFault{
		cluster:               {code: "version_skew", says: "Deprecated APIs"},
		"aws_eks_addon.proxy": {code: "version_skew", says: `addon_version = "v1.35.0-eksbuild.1"`},
		shop:                  {code: "fargate_no_profile", says: "shop/web-"},
	})
	offline := m.judge(upgrade, "--offline")
	hasExactly(t, offline, nil)
	says(t, offline.Report, "readiness for the upgrade")

	must(t, l.AddProfile(ctx, "spare", eks.Selector{Namespace: "shop"}))
	deleted := m.judge(m.show("kubernetes_version=1.34", "namespaces={}"))
	hasExactly(t, deleted, nil)
	says(t, deleted.Report, "Warning: "+shop+": the profile is deleted, which stops its 1 running pod", "another profile selects them")

	l.EKS.EditCluster(func(c *eks.Cluster) { c.Version = "1.32" })
	skips := map[string]planFault{cluster: {"version_skew", `set version = "1.33"`, "minor version update from 1.32 to 1.34"}}
	hasExactly(t, m.judge(m.show("kubernetes_version=1.34")), skips)
	m.failsAlike(skips)
	if writes := l.Writes(); len(writes) > 0 {
		t.Errorf("the plan's check wrote: %v", writes)
	}
}
