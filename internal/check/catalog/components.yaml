# Programs that clusters commonly run. The first row that matches a name counts. component.go describes the fields.

# The control plane comes first, because a static pod's name ends in its node's, which may have any word.
- name: kube-apiserver
  platform: Kubernetes
  roles: [api-server]
  kinds: [StaticPod, DaemonSet]
  names: [kube-apiserver*]
  sample: kube-apiserver-kind-control-plane
  counterSample: apiserver-proxy

- name: kube-scheduler
  platform: Kubernetes
  roles: [scheduler]
  kinds: [StaticPod, DaemonSet]
  names: [kube-scheduler*, openshift-kube-scheduler*]
  sample: kube-scheduler-kind-control-plane
  counterSample: descheduler

- name: kube-controller-manager
  platform: Kubernetes
  roles: [controller-manager]
  kinds: [StaticPod, DaemonSet]
  names: [kube-controller-manager*]
  sample: kube-controller-manager-kind-control-plane
  counterSample: cloud-controller-manager

- name: etcd
  platform: Kubernetes
  kinds: [StaticPod]
  names: [etcd-*]
  sample: etcd-ccm-test-1
  counterSample: kube-vip-etcd-1

- name: kube-proxy
  platform: Kubernetes
  roles: [service-proxy]
  kinds: [StaticPod, DaemonSet]
  names: [kube-proxy*]
  addon: kube-proxy
  sample: kube-proxy
  counterSample: kube-rbac-proxy-crio

- name: cloud controller manager
  platform: Kubernetes
  roles: [cloud-controller]
  words: [cloud-controller, cloud-node-manager, cloud-provider, cpi, ccm]
  sample: aws-cloud-controller-manager
  counterSample: app-cpinfo

- name: NodeLocal DNSCache
  platform: Kubernetes
  roles: [dns-cache]
  kinds: [DaemonSet]
  words: [node-local-dns, nodelocaldns, nodelocal-dns, node-localdns]
  sample: node-local-dns
  counterSample: dns-default

- name: Konnectivity agent
  platform: GKE, AKS, k0s
  roles: [tunnel-agent]
  words: [konnectivity-agent]
  unless: [autoscaler]
  sample: konnectivity-agent
  counterSample: konnectivity-agent-autoscaler

# Networks.
- name: VPC CNI
  platform: EKS
  roles: [network-plugin, vpc-network]
  kinds: [DaemonSet]
  names: [aws-node]
  addon: vpc-cni
  sample: aws-node
  counterSample: aws-node-termination-handler

- name: network operator
  platform: Calico, Cilium, OpenShift
  roles: [network-operator]
  names: [tigera-operator, cilium-operator, calico-typha, network-operator]
  sample: tigera-operator
  counterSample: nvidia-network-operator

- name: network plugin that enforces policies
  platform: Calico, Cilium, GKE, OpenShift and others
  roles: [network-plugin, policy-enforcer]
  kinds: [DaemonSet]
  words: [calico, canal, cilium, anetd, antrea, kube-router, weave-net, ovnkube, kube-ovn, nsx-node, terway]
  unless: [envoy, pinger]
  sample: calico-node
  counterSample: cilium-envoy

- name: policy agent
  platform: AKS, Kubernetes
  roles: [policy-enforcer]
  kinds: [DaemonSet]
  words: [azure-npm, weave-npc, ovn, network-policy, network-policies, networkpolicy, netpol]
  sample: azure-npm
  counterSample: policy-reporter

- name: other network plugin
  platform: flannel, kind, Multus and others
  roles: [network-plugin]
  kinds: [DaemonSet]
  words: [flannel, kindnet, multus, cni]
  unless: [istio, linkerd, kuma, consul, metrics]
  sample: kube-flannel-ds
  counterSample: istio-cni-node

# Nodes.
- name: Karpenter
  platform: Karpenter
  roles: [autoscaler, karpenter, aws-controller]
  names: [karpenter]
  sample: karpenter
  counterSample: karpenter-dashboard

- name: Cluster Autoscaler
  platform: Kubernetes
  roles: [autoscaler, aws-controller]
  words: [cluster-autoscaler]
  unless: [operator]
  sample: cluster-autoscaler-aws-cluster-autoscaler
  counterSample: cluster-autoscaler-operator

# Storage.
- name: EBS CSI driver
  platform: AWS
  roles: [storage-driver, aws-controller]
  words: [ebs-csi]
  addon: aws-ebs-csi-driver
  driver: ebs.csi.aws.com
  replaces: kubernetes.io/aws-ebs
  sample: ebs-csi-controller
  counterSample: openebs-csi-controller

- name: EFS CSI driver
  platform: AWS
  roles: [storage-driver, aws-controller]
  words: [efs-csi]
  addon: aws-efs-csi-driver
  driver: efs.csi.aws.com
  sample: efs-csi-node
  counterSample: juicefs-csi-node

- name: FSx CSI driver
  platform: AWS
  roles: [storage-driver]
  words: [fsx-csi]
  addon: aws-fsx-csi-driver
  driver: fsx.csi.aws.com
  sample: fsx-csi-controller
  counterSample: fsx-openzfs-csi-controller

- name: Mountpoint for S3 CSI driver
  platform: AWS
  roles: [storage-driver]
  words: [s3-csi]
  addon: aws-mountpoint-s3-csi-driver
  driver: s3.csi.aws.com
  sample: s3-csi-node
  counterSample: csi-s3

- name: Azure Disk CSI driver
  platform: Azure
  roles: [storage-driver]
  words: [csi-azuredisk]
  driver: disk.csi.azure.com
  replaces: kubernetes.io/azure-disk
  sample: csi-azuredisk-node
  counterSample: csi-azurefile-node

- name: Compute Engine persistent disk CSI driver
  platform: Google Cloud
  roles: [storage-driver]
  words: [pdcsi, csi-gce-pd]
  driver: pd.csi.storage.gke.io
  replaces: kubernetes.io/gce-pd
  sample: pdcsi-node
  counterSample: filestore-node

- name: other storage driver
  platform: any
  roles: [storage-driver]
  words: [csi, provisioner]
  sample: csi-cinder-controllerplugin
  counterSample: iscsid

# Other controllers and add-ons.
- name: AWS Load Balancer Controller
  platform: AWS
  roles: [load-balancer-controller, aws-controller]
  kinds: [Deployment]
  words: [load-balancer-controller, alb-ingress]
  sample: aws-load-balancer-controller
  counterSample: ingress-nginx-controller

- name: ExternalDNS
  platform: Kubernetes
  roles: [aws-controller]
  words: [external-dns]
  sample: external-dns
  counterSample: external-secrets

- name: CA injector
  platform: cert-manager
  roles: [ca-injector]
  words: [cainjector]
  sample: cert-manager-cainjector
  counterSample: istio-sidecar-injector

- name: CloudWatch Observability
  platform: EKS
  words: [amazon-cloudwatch-observability, cloudwatch-agent]
  addon: amazon-cloudwatch-observability
  namespace: amazon-cloudwatch
  sample: cloudwatch-agent
  counterSample: cloudwatch-exporter

- name: GuardDuty agent
  platform: EKS
  words: [aws-guardduty-agent]
  addon: aws-guardduty-agent
  namespace: amazon-guardduty
  sample: aws-guardduty-agent
  counterSample: guardduty-tester

- name: AWS Distro for OpenTelemetry
  platform: EKS
  words: [opentelemetry-operator]
  addon: adot
  namespace: opentelemetry-operator-system
  sample: opentelemetry-operator
  counterSample: opentelemetry-collector

# Containers.
- name: proxy sidecar
  platform: OpenShift, Istio, Linkerd
  roles: [sidecar]
  kinds: [Container]
  names: [kube-rbac-proxy*, oauth-proxy, istio-proxy, linkerd-proxy]
  sample: kube-rbac-proxy-metrics
  counterSample: kube-proxy

- name: CSI sidecar
  platform: Kubernetes
  roles: [sidecar]
  kinds: [Container]
  names: [liveness*probe, "*driver-registrar", csi-provisioner, csi-attacher, csi-resizer, csi-snapshotter]
  sample: node-driver-registrar
  counterSample: ebs-plugin
