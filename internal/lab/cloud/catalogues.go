package cloud

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
)

// The codes of the quotas that the endpoint enforces.
const (
	StandardVCPUQuota = "L-1216C47A"
	VPCQuota          = "L-F678F1CE"
	AddressQuota      = "L-0263D0A3"
)

// ampleQuota is every quota that was not set. The labs of a process share one account, so AWS's defaults would not do.
const ampleQuota = 100_000

// SetQuota sets a quota, by its code, for the callers of this endpoint.
func (e *Endpoint) SetQuota(code string, value int) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.quotas[code] = value
}

// Quota returns a quota by its code.
func (e *Endpoint) Quota(code string) int {
	e.mu.Lock()
	defer e.mu.Unlock()
	value, ok := e.quotas[code]
	if !ok {
		return ampleQuota
	}
	return value
}

// EncryptVolumesWith turns on EBS encryption by default, with this KMS key.
func (e *Endpoint) EncryptVolumesWith(key string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.volumeKey = key
}

// VolumeKey returns the key of EncryptVolumesWith, or "".
func (e *Endpoint) VolumeKey() string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.volumeKey
}

// serveCatalogue answers the calls that moto lacks, and reports whether it did.
func (e *Endpoint) serveCatalogue(w http.ResponseWriter, action string, body []byte) bool {
	var in struct{ Name, ServiceCode, QuotaCode string }
	// EC2's requests are not JSON, and no argument of theirs is needed.
	_ = json.Unmarshal(body, &in)
	switch {
	case action == "GetServiceQuota":
		fmt.Fprintf(w, `{"Quota": {"ServiceCode": %q, "QuotaCode": %q, "Value": %d}}`, in.ServiceCode, in.QuotaCode, e.Quota(in.QuotaCode))
	case action == "GetEbsEncryptionByDefault":
		fmt.Fprintf(w, "<%sResponse><ebsEncryptionByDefault>%t</ebsEncryptionByDefault></%[1]sResponse>", action, e.VolumeKey() != "")
	case action == "GetEbsDefaultKmsKeyId":
		fmt.Fprintf(w, "<%sResponse><kmsKeyId>%s</kmsKeyId></%[1]sResponse>", action, cmp.Or(e.VolumeKey(), "alias/aws/ebs"))
	case action == "GetParameter" && strings.HasPrefix(in.Name, "/aws/service/"):
		fmt.Fprintf(w, `{"Parameter": {"Name": %q, "Type": "String", "Version": 1, "Value": %q}}`, in.Name, imageParameter(in.Name))
	default:
		return false
	}
	return true
}

// imageParameter is the value of one of the public parameters that name the images for EKS.
func imageParameter(name string) string {
	switch {
	case strings.HasSuffix(name, "/image_id"):
		return "ami-0123456789abcdef0"
	case strings.Contains(name, "windows"):
		return `{"release_version": "1.34-2026.01.01"}`
	}
	return "1.34.3-20260101"
}

// quotaRefusal returns EC2's error for a call that would exceed a quota, or nil.
func (e *Endpoint) quotaRefusal(ctx context.Context, form url.Values) *Error {
	switch form.Get("Action") {
	case "CreateVpc":
		vpcs, err := EC2().DescribeVpcs(ctx, &ec2.DescribeVpcsInput{})
		if err == nil && len(vpcs.Vpcs) >= e.Quota(VPCQuota) {
			return &Error{http.StatusBadRequest, "VpcLimitExceeded", "The maximum number of VPCs has been reached."}
		}
	case "AllocateAddress":
		addresses, err := EC2().DescribeAddresses(ctx, &ec2.DescribeAddressesInput{})
		if err == nil && len(addresses.Addresses) >= e.Quota(AddressQuota) {
			return &Error{http.StatusBadRequest, "AddressLimitExceeded", "The maximum number of addresses has been reached."}
		}
	}
	return nil
}
