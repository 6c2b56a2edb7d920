# Enough for plans, the data sources, a gate without retry_stalled, and the command line.
# Nothing here changes the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: preflight-plan
rules:
  # The permissions of CoreDNS, of OpenShift's allocator, and in can_i.
  - apiGroups: ["authorization.k8s.io"]
    resources: [subjectaccessreviews]
    verbs: [create]
  # Whether a policy of another kind may allow what a NetworkPolicy denies.
  # They are read only once one is seen to cut DNS off.
  - apiGroups: ["policy.networking.k8s.io"]
    resources: [adminnetworkpolicies, clusternetworkpolicies]
    verbs: [list, watch]
  - apiGroups: ["crd.antrea.io"]
    resources: [clusternetworkpolicies, networkpolicies]
    verbs: [list, watch]
  - apiGroups: ["crd.projectcalico.org"]
    resources: [globalnetworkpolicies, networkpolicies]
    verbs: [list, watch]
  - apiGroups: ["cilium.io"]
    resources: [ciliumclusterwidenetworkpolicies, ciliumnetworkpolicies]
    verbs: [list, watch]
  - apiGroups: ["networking.k8s.aws"]
    resources: [applicationnetworkpolicies, clusternetworkpolicies]
    verbs: [list, watch]
  # Whether a refusal of pods still stands.
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [limitranges, resourcequotas, serviceaccounts]
    verbs: [list, watch]
  - apiGroups: ["scheduling.k8s.io"]
    resources: [priorityclasses]
    verbs: [list, watch]
  # Whether aggregated and custom APIs are served.
  - apiGroups: ["apiregistration.k8s.io"]
    resources: [apiservices]
    verbs: [list, watch]
  - apiGroups: ["apiextensions.k8s.io"]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # What CoreDNS, containers that fail, and pods that have an IAM role say.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # Nodes that wait for approval.
  - apiGroups: ["certificates.k8s.io"]
    resources: [certificatesigningrequests]
    verbs: [list, watch]
  # OpenShift's operators.
  - apiGroups: ["config.openshift.io"]
    resources: [clusteroperators, clusterversions]
    verbs: [list, watch]
  # Why an access review said no, and its answer where reviews are denied.
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [list, watch]
  # The Corefile, and aws-auth.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [list, watch]
  # Why a pod's claim has no volume.
  - apiGroups: ["storage.k8s.io"]
    resources: [csidrivers, storageclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [persistentvolumeclaims, persistentvolumes]
    verbs: [list, watch]
  # Whether workloads are ready, and why not.
  - apiGroups: ["apps"]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [events, pods]
    verbs: [list, watch]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [list, watch]
  # Why Karpenter or OpenShift starts no node.
  - apiGroups: ["karpenter.k8s.aws"]
    resources: [ec2nodeclasses]
    verbs: [list, watch]
  - apiGroups: ["machine.openshift.io"]
    resources: [machines]
    verbs: [list, watch]
  - apiGroups: ["karpenter.sh"]
    resources: [nodeclaims, nodepools]
    verbs: [list, watch]
  - apiGroups: ["eks.amazonaws.com"]
    resources: [nodeclasses]
    verbs: [list, watch]
  # The Services of cluster DNS, webhooks and aggregated APIs.
  - apiGroups: ["discovery.k8s.io"]
    resources: [endpointslices]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [endpoints, services]
    verbs: [list, watch]
  # Whether what a starting pod mounts exists.
  # With get on secrets, the same is seen of those.
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get]
  # The objects of a Helm release.
  # Add the custom kinds that your charts make.
  - apiGroups: ["networking.k8s.io"]
    resources: [ingresses]
    verbs: [list, watch]
  # Webhooks that fail closed.
  - apiGroups: ["admissionregistration.k8s.io"]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list, watch]
  # Which namespaces exist, and what they admit.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [list, watch]
  # Whether a policy cuts DNS off.
  - apiGroups: ["networking.k8s.io"]
    resources: [networkpolicies]
    verbs: [list, watch]
  # How far nodes' clocks are off, when something is not ready.
  - apiGroups: ["coordination.k8s.io"]
    resources: [leases]
    verbs: [list]
  # Whether nodes take pods.
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  # Whether nodes can be drained, and pods moved to their next profile.
  - apiGroups: ["policy"]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  # The DNS query, which resolve needs: get is for WebSocket, and create for SPDY.
  # It reaches any pod's ports, so consider granting it with a Role in the DNS namespace instead.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # Identifies a cluster that has no cluster_name.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  # The refresh of preflight_rbac.
  - apiGroups: ["rbac.authorization.k8s.io"]
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    verbs: [get]
