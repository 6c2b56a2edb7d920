package teardown

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"terraform-provider-preflight/internal/model"
)

// storageID returns "" for a volume that ends with its node, or that is only a mount.
func storageID(volume object) string {
	if inTree := volume.text("spec", "awsElasticBlockStore", "volumeID"); inTree != "" {
		return path.Base(inTree)
	}
	return cmp.Or(volume.text("spec", "csi", "volumeHandle"), volume.text("spec", "gcePersistentDisk", "pdName"),
		volume.text("spec", "azureDisk", "diskURI"), volume.text("spec", "cinder", "volumeID"))
}

func claimOf(volume object) model.Ref {
	return model.Ref{
		Kind:      claims.name,
		Namespace: volume.text("spec", "claimRef", "namespace"),
		Name:      volume.text("spec", "claimRef", "name"),
	}
}

func (p *plan) addVolumes() {
	for _, volume := range p.objects[volumes] {
		if id := storageID(volume); id != "" {
			p.addVolume(volume, id)
		}
	}
	for _, claim := range p.objects[claims] {
		if volume, ok := p.doomedClaims[claim.ref()]; ok && volume == claim.text("spec", "volumeName") {
			p.add(step{object: claim, stage: deletingVolumes, note: "and the data in it"})
		} else {
			// A later claim may have the name of one that a volume still refers to.
			delete(p.doomedClaims, claim.ref())
		}
	}
	p.addUsersOfClaims()
}

func (p *plan) addVolume(volume object, id string) {
	claim := claimOf(volume)
	note := id
	if claim.Name != "" {
		note = fmt.Sprintf("%s, of claim %s", id, claim.Path())
	}
	released := slices.Contains([]string{"Released", "Failed"}, volume.text("status", "phase"))
	switch {
	case volume.text("spec", "persistentVolumeReclaimPolicy") != "Delete":
		p.stay(volume, note+", retained")
		return
	case p.kept(volume) || p.scope.Keep.id(id) || (claim.Name != "" && p.scope.Keep.object(claims, claim)):
		p.stay(volume, note+", "+namedInKeep)
		return
	case released:
	case !p.scope.Volumes || volume.text("status", "phase") != "Bound":
		p.stay(volume, note)
		return
	default:
		p.doomedClaims[claim] = volume.GetName()
	}
	p.add(step{object: volume, stage: deletingVolumes, action: await, note: note})
	if strings.HasPrefix(id, "vol-") {
		p.inAWS.Volumes = append(p.inAWS.Volumes, id)
	}
}

// addUsersOfClaims stops the pods that hold the doomed claims.
func (p *plan) addUsersOfClaims() {
	workloads := sets.New[model.Ref]()
	for _, pod := range p.objects[pods] {
		if !p.usesDoomedClaim(pod) {
			continue
		}
		owner := model.ControllerOf(pod)
		if name, ok := strings.CutSuffix(owner.Name, "-"+pod.GetLabels()["pod-template-hash"]); ok && owner.Kind == "ReplicaSet" {
			owner.Kind, owner.Name = deployments.name, name
		}
		workloads.Insert(owner)
		// Only a pod on a node holds its claim.
		if pod.text("spec", "nodeName") != "" && !p.kept(pod) {
			p.add(step{object: pod, stage: deletingVolumes, note: "which uses such a claim"})
		}
	}
	for _, workload := range slices.Concat(p.objects[deployments], p.objects[statefulSets]) {
		replicas, _, _ := unstructured.NestedInt64(workload.Object, "spec", "replicas")
		if !workloads.Has(workload.ref()) || replicas == 0 || workload.deleting() || p.kept(workload) {
			continue
		}
		spec := `{"replicas": 0}`
		if workload.text("spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") == "Delete" {
			// Otherwise its claims that are to stay would go too.
			spec = `{"replicas": 0, "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Retain"}}`
		}
		p.add(step{object: workload, stage: stoppingWorkloads, action: patch, patch: spec, note: "scaled to zero"})
	}
}

func (p *plan) usesDoomedClaim(pod object) bool {
	return slices.ContainsFunc(pod.elements("spec", "volumes"), func(volume object) bool {
		name := volume.text("persistentVolumeClaim", "claimName")
		if volume.has("ephemeral") {
			name = pod.GetName() + "-" + volume.text("name")
		}
		return p.doomedClaims[model.Ref{Kind: claims.name, Namespace: pod.GetNamespace(), Name: name}] != ""
	})
}
