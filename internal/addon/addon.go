// Package addon reads and changes the placement in the configuration of EKS's
// managed CoreDNS add-on.
package addon

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/yaml"

	"terraform-provider-preflight/internal/cluster"
	"terraform-provider-preflight/internal/fargate"
)

const (
	// Name is the add-on's.
	Name = "coredns"
	// FieldManager applies the add-on's objects.
	FieldManager = "eks"

	pollInterval = time.Second
)

// ComputeType returns the placement that configuration values ask for, in lower
// case, or "". The values are JSON or YAML.
func ComputeType(values string) string {
	var config struct {
		ComputeType    string                     `json:"computeType"`
		PodAnnotations map[string]json.RawMessage `json:"podAnnotations"`
	}
	_ = decode(values, &config)
	_ = json.Unmarshal(config.PodAnnotations[fargate.ComputeTypeKey], &config.ComputeType)
	return strings.ToLower(config.ComputeType)
}

// decode tries JSON first, since some of its escapes are not YAML's.
func decode[T any](values string, into *T) error {
	if json.Valid([]byte(values)) {
		return json.Unmarshal([]byte(values), into)
	}
	return yaml.Unmarshal([]byte(values), into)
}

// WithComputeType returns the values, as JSON, with this placement and all else
// kept: EKS replaces an add-on's configuration whole.
func WithComputeType(values, computeType string) (string, error) {
	var config, annotations map[string]json.RawMessage
	if err := decode(values, &config); err != nil {
		return "", fmt.Errorf("read the add-on's configuration values: %w", err)
	}
	if config == nil {
		config = map[string]json.RawMessage{}
	}
	config["computeType"], _ = json.Marshal(strings.Replace(computeType, "fargate", "Fargate", 1))
	if json.Unmarshal(config["podAnnotations"], &annotations) == nil && annotations[fargate.ComputeTypeKey] != nil {
		annotations[fargate.ComputeTypeKey], _ = json.Marshal(computeType)
		config["podAnnotations"], _ = json.Marshal(annotations)
	}
	merged, err := json.Marshal(config)
	return string(merged), err
}

// SetComputeType updates the add-on and waits for the update to end. It reports
// whether EKS accepted one, even if that then failed.
func SetComputeType(ctx context.Context, client *eks.Client, clusterName, computeType string) (updated bool, err error) {
	var id *string
	err = wait.PollUntilContextCancel(ctx, 2*pollInterval, true, func(ctx context.Context) (bool, error) {
		// The values are read anew for each try, or the update that we wait behind would be undone.
		current, err := client.DescribeAddon(ctx, &eks.DescribeAddonInput{ClusterName: &clusterName, AddonName: aws.String(Name)})
		if err != nil {
			return false, err
		}
		values, err := WithComputeType(aws.ToString(current.Addon.ConfigurationValues), computeType)
		if err != nil || values == aws.ToString(current.Addon.ConfigurationValues) {
			return true, err
		}
		out, err := client.UpdateAddon(ctx, &eks.UpdateAddonInput{
			ClusterName: &clusterName, AddonName: aws.String(Name), ConfigurationValues: &values,
			ResolveConflicts: ekstypes.ResolveConflictsPreserve,
		})
		if cluster.ErrorCode(err) == "ResourceInUseException" {
			return false, nil
		}
		if err == nil {
			id = out.Update.Id
		}
		return true, err
	})
	if err == nil && id != nil {
		err = awaitUpdate(ctx, client, clusterName, id)
	}
	if err != nil {
		return id != nil, fmt.Errorf("update the add-on %s: %w", Name, err)
	}
	return id != nil, nil
}

func awaitUpdate(ctx context.Context, client *eks.Client, clusterName string, id *string) error {
	return wait.PollUntilContextCancel(ctx, pollInterval, false, func(ctx context.Context) (bool, error) {
		out, err := client.DescribeUpdate(ctx, &eks.DescribeUpdateInput{Name: &clusterName, AddonName: aws.String(Name), UpdateId: id})
		if err != nil {
			return false, err
		}
		switch out.Update.Status {
		case ekstypes.UpdateStatusInProgress:
			return false, nil
		case ekstypes.UpdateStatusSuccessful:
			return true, nil
		}
		reasons := []string{string(out.Update.Status)}
		for _, e := range out.Update.Errors {
			reasons = append(reasons, fmt.Sprintf("%s: %s", e.ErrorCode, aws.ToString(e.ErrorMessage)))
		}
		return false, fmt.Errorf("EKS ended it as %s", strings.Join(reasons, "; "))
	})
}
