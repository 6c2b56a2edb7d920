# For preflight_teardown and preflight teardown, on top of preflight-plan.
# It can take the cluster out of service.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: preflight-teardown
rules:
  # The objects behind load balancers.
  - apiGroups: [""]
    resources: [services]
    verbs: [list, delete]
  - apiGroups: ["networking.k8s.io"]
    resources: [ingresses]
    verbs: [list, delete]
  - apiGroups: ["networking.k8s.io"]
    resources: [ingressclasses]
    verbs: [list]
  - apiGroups: ["gateway.networking.k8s.io"]
    resources: [gateways, grpcroutes, httproutes, tcproutes, tlsroutes, udproutes]
    verbs: [list, delete]
  - apiGroups: ["gateway.networking.k8s.io"]
    resources: [gatewayclasses]
    verbs: [list]
  # Karpenter's nodes.
  - apiGroups: ["karpenter.sh"]
    resources: [nodeclaims, nodepools]
    verbs: [list, delete]
  - apiGroups: ["karpenter.k8s.aws"]
    resources: [ec2nodeclasses]
    verbs: [list, delete]
  # Naming the volumes, and finding the pods of Karpenter and of claims.
  - apiGroups: [""]
    resources: [persistentvolumes, pods]
    verbs: [list]
  # Suspending Argo CD and Flux.
  - apiGroups: ["argoproj.io"]
    resources: [applications, applicationsets]
    verbs: [list, patch]
  - apiGroups: ["kustomize.toolkit.fluxcd.io"]
    resources: [kustomizations]
    verbs: [list, patch]
  - apiGroups: ["helm.toolkit.fluxcd.io"]
    resources: [helmreleases]
    verbs: [list, patch]
  # Only with delete_volumes.
  - apiGroups: [""]
    resources: [persistentvolumeclaims, pods]
    verbs: [list, delete]
  - apiGroups: ["apps"]
    resources: [deployments, statefulsets]
    verbs: [list, patch]
