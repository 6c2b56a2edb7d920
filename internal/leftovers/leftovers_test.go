package leftovers

import (
	"strings"
	"testing"
	"time"

	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"terraform-provider-preflight/internal/cluster"
)

var created = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func ofStack(stack string) tags {
	return tags{"elbv2.k8s.aws/cluster": "lab", "ingress.k8s.aws/stack": stack}
}

func group(id string, t tags) []ec2types.SecurityGroup {
	g := ec2types.SecurityGroup{GroupId: &id, GroupName: &id}
	for key, value := range t {
		g.Tags = append(g.Tags, ec2types.Tag{Key: &key, Value: &value})
	}
	return []ec2types.SecurityGroup{g}
}

func TestWhoseItIs(t *testing.T) {
	alb := func(t tags, age time.Duration) []balancer {
		return []balancer{{
			arn: "arn:loadbalancer/app/lb/1", name: "lb", hostname: "lb.example.com", created: created.Add(age),
			securityGroups: []string{"sg"}, tags: t,
		}}
	}
	lingering := []ec2types.NetworkInterface{{
		NetworkInterfaceId: new("eni"), Description: new("ELB app/lb/1"), Groups: []ec2types.GroupIdentifier{{GroupId: new("sg")}},
	}}
	web := ofStack("a/web")
	for _, c := range []struct {
		name    string
		objects Objects
		things  things
		want    string
		untied  int
	}{
		{"a controller's", Objects{}, things{balancers: alb(web, 1), securityGroups: group("sg", web), interfaces: lingering}, "lb sg", 0},
		{"Auto Mode's", Objects{},
			things{balancers: alb(tags{"eks:eks-cluster-name": "lab", "service.eks.amazonaws.com/stack": "a/web"}, 1)}, "lb", 0},
		{"a group of the user's on it", Objects{}, things{balancers: alb(web, 1), securityGroups: group("sg", nil)}, "lb", 0},
		{"only the cluster's tag", Objects{}, things{balancers: alb(tags{"kubernetes.io/cluster/lab": "owned"}, 1)}, "", 0},
		{"an earlier cluster's, for an object of the same name", Objects{Stacks: []string{"a/web"}},
			things{balancers: alb(web, -time.Hour), securityGroups: group("sg", web)}, "", 0},
		{"an earlier cluster's that was taken over", Objects{Hostnames: []string{"lb.example.com"}},
			things{balancers: alb(web, -time.Hour)}, "lb", 0},
		{
			"Terraform's, which an object only points at", Objects{Hostnames: []string{"lb.example.com"}}, things{balancers: alb(nil, 1)},
			"", 0,
		},
		{
			"a kept object's", Objects{KeptStacks: []string{"a/web"}}, things{
				balancers: alb(web, 1), securityGroups: group("sg", web),
			}, "", 0,
		},
		{"a group that nothing ties to the cluster", Objects{}, things{securityGroups: group("sg", web)}, "", 1},
		{"a group of an object that is to go", Objects{Stacks: []string{"a/web"}}, things{securityGroups: group("sg", web)}, "sg", 0},
		{"an interface that outlives its load balancer", Objects{}, things{securityGroups: group("sg", web), interfaces: lingering},
			"eni sg", 0},
		{"such an interface of a stranger", Objects{}, things{securityGroups: group("sg", nil), interfaces: lingering}, "", 0},
		{"a target group behind Terraform's load balancer", Objects{Stacks: []string{"a/web"}}, things{
			balancers: alb(nil, 1), targetGroups: []targetGroup{{
				arn: "tg", name: "tg", balancers: []string{"arn:loadbalancer/app/lb/1"}, tags: web,
			}},
		}, "", 0},
	} {
		f := NewFinder(&cluster.AWS{}, Cluster{Name: "lab", VPC: "vpc-1", Created: created}, func(string) bool { return false })
		f.Note(c.objects)
		found := f.sort(&c.things)
		var ids []string
		for _, l := range found.Leftovers {
			ids = append(ids, l.ID)
		}
		if got := strings.Join(ids, " "); got != c.want || found.Untied != c.untied {
			t.Errorf("%s: got %q and %d untied, want %q and %d", c.name, got, found.Untied, c.want, c.untied)
		}
	}
}

func TestANameStaysTextInACommand(t *testing.T) {
	f := NewFinder(&cluster.AWS{Region: "eu-west-1"}, Cluster{Name: "a;b", Gone: true}, func(string) bool { return false })
	found := f.sort(&things{hasLogGroup: true})
	const want = "aws logs delete-log-group --region eu-west-1 --log-group-name '/aws/eks/a;b/cluster'"
	if len(found.Leftovers) != 1 || found.Leftovers[0].Command != want {
		t.Errorf("got %+v", found)
	}
}
