package planning

import (
	"net/netip"
	"testing"

	"terraform-provider-preflight/internal/input"
)

func TestMayPass(t *testing.T) {
	rule := func(allow bool, cidr string, from, to int) input.ACLRule {
		return input.ACLRule{Egress: true, Allow: allow, Range: netip.MustParsePrefix(cidr), FromPort: from, ToPort: to}
	}
	all := rule(true, "0.0.0.0/0", 0, 65535)
	for name, c := range map[string]struct {
		rules            []input.ACLRule
		toInternet, want bool
	}{
		"no rule":                        {},
		"everything":                     {[]input.ACLRule{all}, true, true},
		"only HTTP":                      {[]input.ACLRule{rule(true, "0.0.0.0/0", 80, 80)}, false, false},
		"denied first":                   {[]input.ACLRule{rule(false, "0.0.0.0/0", 443, 443), all}, false, false},
		"denied last":                    {[]input.ACLRule{all, rule(false, "0.0.0.0/0", 0, 65535)}, false, true},
		"denied for one range":           {[]input.ACLRule{rule(false, "192.0.2.0/24", 0, 65535), all}, true, true},
		"only the VPC":                   {[]input.ACLRule{rule(true, "10.0.0.0/16", 0, 65535)}, false, true},
		"only the VPC, with no endpoint": {[]input.ACLRule{rule(true, "10.0.0.0/16", 0, 65535)}, true, false},
	} {
		if got := mayPass(input.NetworkACL{Rules: c.rules}, true, c.toInternet); got != c.want {
			t.Errorf("%s: %t", name, got)
		}
	}
}

func TestPoolOf(t *testing.T) {
	for name, want := range map[string]string{
		"m7g.large": "standard", "im4gn.large": "standard", "t3.medium": "standard", "inf2.xlarge": "Inf", "trn1.2xlarge": "Trn",
		"g6.xlarge": "G and VT", "gr6.4xlarge": "G and VT", "p5.48xlarge": "P", "x2idn.16xlarge": "X",
		"dl1.24xlarge": "", "hpc7g.4xlarge": "", "mac2.metal": "", "u-6tb1.metal": "",
	} {
		if want != "" {
			want += " On-Demand"
		}
		if got := poolOf([]string{name}, false).name; got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
	if got := poolOf([]string{"m5.large", "g6.xlarge"}, false); got != (pool{}) {
		t.Errorf("a mixture is in %v", got)
	}
}

func TestIsSameIdentity(t *testing.T) {
	const session = "arn:aws:sts::111122223333:assumed-role/admin/me"
	for principal, want := range map[string]bool{
		"arn:aws:iam::111122223333:role/admin": true, "arn:aws:iam::111122223333:role/aws-reserved/sso.amazonaws.com/admin": true,
		"arn:aws:iam::444455556666:role/admin": false, "arn:aws:iam::111122223333:user/admin": false,
	} {
		if got := isSameIdentity(principal, session); got != want {
			t.Errorf("%s: %t", principal, got)
		}
	}
}
