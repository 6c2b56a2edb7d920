# Finalizers, and the controllers that remove them. The first row that matches a name counts. finalizer.go describes the fields.

# Load balancers.
- controller: the AWS Load Balancer Controller
  platform: AWS
  names: [ingress.k8s.aws/resources, group.ingress.k8s.aws/*, service.k8s.aws/resources, elbv2.k8s.aws/resources, gateway.k8s.aws/*, aga.k8s.aws/resources]
  workloads: [load-balancer-controller, alb-ingress, alb-controller, lb-controller]
  loadBalancer: true
  awaits: its load balancer and target groups are cleaned up in AWS
  sample: ingress.k8s.aws/resources
  counterSample: service.eks.amazonaws.com/resources

- controller: EKS Auto Mode
  platform: EKS
  names: [service.eks.amazonaws.com/resources]
  loadBalancer: true
  awaits: its load balancer is deleted in AWS
  sample: service.eks.amazonaws.com/resources
  counterSample: service.k8s.aws/resources

- controller: the cloud controller manager
  platform: Kubernetes
  names: [service.kubernetes.io/load-balancer-cleanup]
  loadBalancer: true
  awaits: its load balancer is deleted in the cloud
  sample: service.kubernetes.io/load-balancer-cleanup
  counterSample: service.k8s.aws/resources

- controller: GKE's ingress controller
  platform: GKE
  names: [networking.gke.io/ingress-finalizer*, networking.gke.io/neg-finalizer]
  loadBalancer: true
  awaits: its load balancer and endpoint groups are deleted in Google Cloud
  sample: networking.gke.io/ingress-finalizer-V2
  counterSample: networking.k8s.aws/resource-cleanup

# Storage.
- controller: kube-controller-manager
  platform: Kubernetes
  names: [kubernetes.io/pvc-protection]
  awaits: no pod uses the claim
  sample: kubernetes.io/pvc-protection
  counterSample: kubernetes.io/pv-protection

- controller: kube-controller-manager
  platform: Kubernetes
  names: [kubernetes.io/pv-protection]
  awaits: no claim is bound to the volume
  sample: kubernetes.io/pv-protection
  counterSample: kubernetes.io/pvc-protection

- controller: the volume's CSI driver
  platform: Kubernetes
  names: [external-provisioner.volume.kubernetes.io/finalizer]
  awaits: the volume is deleted from its storage
  sample: external-provisioner.volume.kubernetes.io/finalizer
  counterSample: external-attacher/ebs-csi-aws-com

# Nodes. Auto Mode runs its Karpenter outside the cluster, with the same finalizer on nodes and claims.
- controller: Karpenter
  platform: Karpenter
  names: [karpenter.sh/termination]
  workloads: [karpenter]
  inClusterWith: karpenter.k8s.aws
  awaits: the node is drained and its instance has ended
  sample: karpenter.sh/termination
  counterSample: karpenter.k8s.aws/termination

- controller: Karpenter
  platform: Karpenter
  names: [karpenter.k8s.aws/termination]
  workloads: [karpenter]
  awaits: the class has no NodeClaim, and its instance profile and launch templates are deleted
  sample: karpenter.k8s.aws/termination
  counterSample: karpenter.sh/termination

- controller: EKS's VPC resource controller
  platform: EKS
  names: [networking.k8s.aws/resource-cleanup]
  awaits: the node's network interfaces are deleted
  sample: networking.k8s.aws/resource-cleanup
  counterSample: service.k8s.aws/resources

# GitOps.
- controller: Argo CD's application controller
  platform: Argo CD
  names: [resources-finalizer.argocd.argoproj.io, resources-finalizer.argocd.argoproj.io/*]
  workloads: [application-controller]
  awaits: the Application's objects are deleted
  sample: resources-finalizer.argocd.argoproj.io
  counterSample: finalizers.fluxcd.io

- controller: Flux
  platform: Flux
  names: [finalizers.fluxcd.io]
  workloads: [kustomize-controller, helm-controller, source-controller]
  awaits: what the object installed is removed
  sample: finalizers.fluxcd.io
  counterSample: resources-finalizer.argocd.argoproj.io

- controller: the garbage collector
  platform: Kubernetes
  names: [foregroundDeletion]
  awaits: the objects that it owns are gone
  sample: foregroundDeletion
  counterSample: orphan
