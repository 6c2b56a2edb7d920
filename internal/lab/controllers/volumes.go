package controllers

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"terraform-provider-preflight/internal/lab/cloud"
)

// classes are those that the controllers serve.
const classes = `
{apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: public}, spec: {controller: ingress.k8s.aws/alb}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3}, provisioner: ebs.csi.aws.com}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: retained}, provisioner: ebs.csi.aws.com, reclaimPolicy: Retain}
`

const volume = `
apiVersion: v1
kind: PersistentVolume
metadata: {name: pvc-%[1]s, annotations: {pv.kubernetes.io/provisioned-by: ebs.csi.aws.com}}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  claimRef: {apiVersion: v1, kind: PersistentVolumeClaim, uid: %[1]s, namespace: %s, name: %s}
  storageClassName: %s
  persistentVolumeReclaimPolicy: %s
  csi: {driver: ebs.csi.aws.com, volumeHandle: %s}
`

func (s *Set) reconcileVolumes(ctx context.Context) {
	for _, claim := range s.list(claims) {
		if !s.made[claim.GetUID()] && claim.GetDeletionTimestamp() == nil {
			s.made[claim.GetUID()] = s.provisionVolume(ctx, claim) == nil
		}
	}
	for _, pv := range s.list(volumes) {
		if text(pv, "status.phase") != "Released" || text(pv, "spec.persistentVolumeReclaimPolicy") != "Delete" {
			continue
		}
		id := text(pv, "spec.csi.volumeHandle")
		if s.inAWS[id] {
			if _, err := cloud.EC2().DeleteVolume(ctx, &ec2.DeleteVolumeInput{VolumeId: &id}); err != nil {
				continue
			}
			s.noteGone(id)
		}
		_ = s.lab.Client.CoreV1().PersistentVolumes().Delete(ctx, pv.GetName(), metav1.DeleteOptions{})
	}
}

func (s *Set) provisionVolume(ctx context.Context, claim object) error {
	id := "disk-" + claim.GetName()
	if s.lab.EKS != nil {
		made, err := cloud.EC2().CreateVolume(ctx, &ec2.CreateVolumeInput{
			AvailabilityZone: new(cloud.Region + "a"),
			Size:             new(int32(1)),
			TagSpecifications: cloud.Tagged(ec2types.ResourceTypeVolume, map[string]string{
				"CSIVolumeName": "pvc-" + string(claim.GetUID()),
				"kubernetes.io/created-for/pvc/namespace":    claim.GetNamespace(),
				"kubernetes.io/created-for/pvc/name":         claim.GetName(),
				"kubernetes.io/cluster/" + s.lab.ClusterName: "owned",
			}),
		})
		if err != nil {
			return err
		}
		id = *made.VolumeId
		s.noteMade(id)
	}
	class, policy := text(claim, "spec.storageClassName"), "Delete"
	if class == "retained" {
		policy = "Retain"
	}
	return s.lab.Apply(ctx, fmt.Sprintf(volume, claim.GetUID(), claim.GetNamespace(), claim.GetName(), class, policy, id))
}
