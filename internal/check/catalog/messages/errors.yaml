# Errors of common libraries, the kernel and the add-ons that most clusters have, wherever they appear: in a log, an event or a
# condition. The first row that matches counts. message.go describes the fields.

- name: wrong processor
  platform: Linux
  contains: ['exec format error']
  remedy: 'the image is built for another processor: use one that fits, or a nodeSelector on kubernetes.io/arch${node-platform}.'
  sample: 'exec /coredns: exec format error'
  counterSample: 'invalid format: error in line 3'

- name: no such command
  platform: runc
  pattern: 'exec: \\*"(?P<program>[^"\\]+)\\*": .*(?:executable file not found|no such file or directory)'
  remedy: 'the image has no program ${program}: correct the container''s command, or use an image that has it.'
  sample: 'runc create failed: unable to start container process: exec: "/bin/nope": stat /bin/nope: no such file or directory: unknown'
  counterSample: 'open /etc/app/config.yaml: no such file or directory'

- name: capability that the node does not grant
  platform: runc
  contains: ['unable to apply caps']
  remedy: >-
    the container asks for a Linux capability that node ${node} does not give to containers (Talos withholds SYS_MODULE and SYS_BOOT).
    Shorten its securityContext.capabilities.add, or use the chart's values for this distribution.
  sample: 'unable to start container process: error during container init: unable to apply caps: operation not permitted'
  counterSample: 'error during container init: error mounting "/sys/fs/bpf" to rootfs: operation not permitted'

- name: write in a managed namespace
  platform: GKE Autopilot
  contains: ['managed-namespaces-limitation', 'is managed and the request''s verb']
  kind: managed-namespace
  remedy: 'GKE Autopilot lets nobody write in that namespace: have the program use its own, as for its leader election.'
  sample: >-
    leases.coordination.k8s.io is forbidden: User "system:serviceaccount:cert-manager:cert-manager" cannot create resource "leases" in API
    group "coordination.k8s.io" in the namespace "kube-system": GKE Warden authz [denied by managed-namespaces-limitation]: the namespace
    "kube-system" is managed and the request's verb "create" is denied
  counterSample: 'GKE Warden rejected the request because it violates one or more constraints.'

- name: forbidden by RBAC
  platform: Kubernetes
  pattern: 'User \\*"system:serviceaccount:(?P<accountNamespace>[\w.-]+):(?P<account>[\w.-]+)\\*" cannot (?P<verb>\w+) resource \\*"(?P<resource>[\w./-]+)'
  remedy: >-
    give service account ${accountNamespace}/${account} a role that may ${verb} ${resource}, or run the pods as the account that has one.
  sample: >-
    nodes is forbidden: User "system:serviceaccount:kube-system:default" cannot list resource "nodes" in API group "" at the cluster scope
  counterSample: 'pods is forbidden: User "system:anonymous" cannot list resource "pods" in API group ""'

- name: kind not served
  platform: client-go
  pattern: 'no matches for kind \\*"(?P<kind>\w+)\\*" in version \\*"(?P<version>[\w./-]+)'
  remedy: 'the API server has no ${kind} in ${version}: install its CRD, or run a release of the program that fits this cluster''s APIs.'
  sample: 'no matches for kind "TargetGroupBinding" in version "elbv2.k8s.aws/v1beta1"'
  counterSample: 'no matches for selector app=web'

- name: resource not served
  platform: client-go
  contains: ['the server could not find the requested resource']
  remedy: 'the API server lacks a resource that the program uses: install its CRDs, or run a release that fits this version of Kubernetes.'
  sample: 'Failed to list *v1beta1.Ingress: the server could not find the requested resource'
  counterSample: 'the server is currently unable to handle the request'

- name: name in another cluster domain
  platform: Go
  pattern: 'lookup [\w.-]+?\.svc\.(?P<domain>[\w.-]*\w)\.?(?: on \S+)?: no such host'
  when: [other-domain]
  remedy: 'it looks for a Service under ${domain}, and the cluster''s domain is ${cluster-domain}: give the program the cluster''s domain.'
  sample: 'dial tcp: lookup source-controller.flux-system.svc.cluster.local. on 10.43.0.10:53: no such host'
  counterSample: 'dial tcp: lookup example.com on 10.43.0.10:53: no such host'

- name: query without an answer
  platform: Go, glibc, Node.js
  pattern: 'lookup \S+(?: on \S+:53: .*|: )(?:(?:i/o timeout|connection refused|no route to host|network is unreachable)|server misbehaving)|Temporary failure in name resolution|EAI_AGAIN'
  kind: unresolved
  remedy: 'its queries to cluster DNS get no answer. ${traffic-test}'
  waitsOn: [dns]
  except:
    - when: [node-resolver]
      remedy: 'it asks the resolver of node ${node}, which gives no answer: check that node''s resolv.conf and its way there.'
    - when: [needed-by-dns]
      remedy: 'it asks cluster DNS, which cannot run until it does: set dnsPolicy: Default on its pods, or let CoreDNS run without it.'
  sample: 'dial tcp: lookup sts.us-east-1.amazonaws.com on 10.100.0.10:53: read udp 10.0.1.5:41234->10.100.0.10:53: i/o timeout'
  counterSample: 'dial tcp: lookup db.example.com on 10.100.0.10:53: no such host'

- name: Service address missing from the API server's certificate
  platform: Go
  pattern: 'x509: certificate is valid for .*, not (?P<address>\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]+)'
  when: [api-address]
  kind: certificate
  remedy: >-
    the API server's certificate leaves out the address of its own Service: reissue it with ${address} among its subject alternative
    names, and restart the API server.
  sample: 'Get https://10.96.0.1:443/api/v1/namespaces?limit=500: x509: certificate is valid for 192.168.99.100, 10.0.0.1, not 10.96.0.1'
  counterSample: 'x509: certificate is valid for ingress.local, not example.com'

- name: API server's Service out of reach
  platform: Go
  pattern: '(?:dial tcp |https://)\[?(?P<address>\d+\.\d+\.\d+\.\d+|[0-9a-f]*:[0-9a-f:]+)\]?:443\b.*(?:(?:i/o timeout|connection refused|no route to host|network is unreachable)|deadline exceeded|Timeout exceeded)'
  when: [api-address]
  remedy: >-
    it does not reach the API server at its Service address, ${address}, from node ${node}. That takes kube-proxy, the CNI, and firewalls
    that let pods reach the control plane. ${traffic-test}
  waitsOn: [api-server]
  except:
    - when: [network-plugin]
      remedy: >-
        it does not reach the API server at its Service address, ${address}, from node ${node}. That takes kube-proxy on the node, and a
        way from the node to the control plane. Without kube-proxy, give the CNI the API server's own address.
      waitsOn: [api-server]
  sample: 'Get "https://10.96.0.1:443/version": dial tcp 10.96.0.1:443: i/o timeout'
  counterSample: 'Get "https://10.96.0.1:443/version": Unauthorized'

- name: instance metadata out of reach
  platform: AWS SDKs
  pattern: '(?i)(?:169\.254\.169\.254|ec2imds|EC2Metadata|(?:instance|ec2) metadata).*(?:time|deadline|refused|status ?code: 401|failed)'
  remedy: >-
    it gets no answer from the instance metadata service: give the program in its settings what it asks for there, or let pods reach
    169.254.169.254 if the nodes have such a service.
  except:
    - when: [fargate]
      remedy: >-
        give the program what it asks the instance metadata for (its region, its VPC id) in its settings: Fargate has no instance
        metadata.
    - when: [aws]
      remedy: >-
        give the program what it asks the instance metadata for (its region, its VPC id) in its settings, or let pods reach the metadata:
        set http_put_response_hop_limit = 2 in the nodes' launch template.
  sample: 'failed to introspect vpcID from EC2Metadata: EC2MetadataError: failed to make EC2Metadata request, status code: 401'
  counterSample: 'using the region from ec2 metadata: eu-west-1'

- name: WAF or Shield out of reach
  platform: AWS Load Balancer Controller
  pattern: 'https://(?P<service>waf[a-z0-9-]*|shield)\.[a-z0-9.-]*amazonaws\.com\S*.*(?:i/o timeout|connection refused|no route to host|network is unreachable)'
  remedy: >-
    it does not reach AWS's ${service} API: give its subnet a NAT route, or a VPC endpoint for that service. The load balancer controller
    does without under --enable-waf=false --enable-wafv2=false --enable-shield=false.
  sample: 'Post "https://waf-regional.eu-west-1.amazonaws.com/": dial tcp 52.95.124.1:443: i/o timeout'
  counterSample: 'Post "https://ec2.eu-west-1.amazonaws.com/": dial tcp 52.95.121.23:443: i/o timeout'

- name: AWS API out of reach
  platform: AWS SDKs
  pattern: 'https://(?:api\.)?(?P<service>[a-z0-9-]+)[a-z0-9.-]*\.amazonaws\.com\S*.*(?:i/o timeout|connection refused|no route to host|network is unreachable)'
  remedy: 'it does not reach AWS''s ${service} API: give its subnet a NAT route, or a VPC endpoint for that service.'
  sample: 'Post "https://ec2.eu-west-1.amazonaws.com/": dial tcp 52.95.121.23:443: i/o timeout'
  counterSample: 'Post "https://ec2.eu-west-1.amazonaws.com/": context canceled'

- name: Karpenter's interruption queue is missing
  platform: Karpenter
  contains: ['fetching queue url']
  pattern: 'NonExistentQueue|QueueDoesNotExist'
  remedy: 'settings.interruptionQueue names an SQS queue that does not exist in this region: create the queue, or leave the setting out.'
  sample: 'panic: fetching queue url, AWS.SimpleQueueService.NonExistentQueue: The specified queue does not exist.'
  counterSample: 'panic: fetching queue url, AccessDenied: Access to the resource is denied.'

- name: AWS resource is missing
  platform: AWS SDKs
  pattern: '\b(?:NonExistentQueue|QueueDoesNotExist|NoSuch(?:Bucket|HostedZone|Entity)|ResourceNotFoundException|Invalid\w+\.NotFound)\b'
  remedy: >-
    its settings name an AWS resource that does not exist in the account and region that it calls: create that resource, or correct
    the name or the region.
  sample: 'operation error S3: ListObjectsV2, https response error StatusCode: 404, NoSuchBucket: The specified bucket does not exist'
  counterSample: 'error: dial tcp: lookup bucket.s3.amazonaws.com: no such host'

- name: Karpenter could not describe the cluster
  platform: Karpenter
  contains: ['Failed to detect the cluster CIDR']
  remedy: >-
    Karpenter's call of eks:DescribeCluster failed: see that its role allows that, and that it reaches the EKS API. If both hold, create
    the class anew, since some releases never clear this condition.
  sample: 'NodeClassNotReady: Failed to detect the cluster CIDR'
  counterSample: 'NodeClassNotReady: Failed to resolve AMIs'

- name: untagged subnets
  platform: AWS Load Balancer Controller
  pattern: 'unable to (?:resolve at least one|discover at least one) subnet|couldn''t auto-discover subnets'
  remedy: >-
    tag the subnets kubernetes.io/role/elb = 1 (public) or kubernetes.io/role/internal-elb = 1 (private), or name them in an annotation.
  sample: 'Failed build model due to couldn''t auto-discover subnets: unable to resolve at least one subnet'
  counterSample: 'Failed build model due to subnets count less than minimal required count: 1 < 2'

- name: kernel module missing
  platform: Linux
  pattern: '(?i)operation not supported|br_netfilter|bridge-nf-call|modprobe|Table does not exist|do you need to insmod'
  when: [network-agent]
  remedy: >-
    the kernel of node ${node} seems to lack a module that it needs, such as vxlan, br_netfilter or those of iptables: install and load it
    on every node.
  sample: 'Failed to check br_netfilter: stat /proc/sys/net/bridge/bridge-nf-call-iptables: no such file or directory'
  counterSample: 'failed to create vxlan device: operation not permitted'

- name: port in use
  platform: Linux
  contains: ['bind: address already in use']
  remedy: 'free that port on the node or in the pod, or give the program another.'
  sample: 'listen tcp :10250: bind: address already in use'
  counterSample: 'listen tcp :53: bind: permission denied'

- name: unknown flag
  platform: Go
  pattern: 'unknown (?:shorthand )?flag|flag provided but not defined'
  remedy: 'drop or correct that argument, or use the release of the image that it was written for.'
  sample: 'Error: unknown flag: --address'
  counterSample: 'Flag --address has been deprecated, see --bind-address instead.'

- name: certificate without addresses
  platform: Go
  contains: ['doesn''t contain any IP SANs']
  kind: certificate
  remedy: >-
    give the server a certificate for that address. For kubelets, set serverTLSBootstrap and approve their requests; metrics-server can
    skip the check with --kubelet-insecure-tls.
  sample: 'x509: cannot validate certificate for 172.18.0.2 because it doesn''t contain any IP SANs'
  counterSample: 'x509: certificate relies on legacy Common Name field, use SANs instead'

- name: no pod range
  platform: flannel, Cilium
  pattern: '(?i)pod ?cidr not (?:assigned|available)'
  remedy: >-
    the nodes have no pod range: give the controller manager --allocate-node-cidrs and --cluster-cidr (kubeadm's --pod-network-cidr).
  sample: 'Error registering network: failed to acquire lease: node "worker-1" pod cidr not assigned'
  counterSample: 'Updating Pod CIDR to 10.244.1.0/24'

- name: no login for Red Hat's registry
  platform: OpenShift
  pattern: 'Please login to the Red Hat Registry|may not have access to the container image \\*"?registry\.redhat\.io/'
  remedy: >-
    registry.redhat.io refuses the login: put valid credentials for it in the cluster's pull secret, openshift-config/pull-secret. If only
    the sample images need it, the samples operator can be set to Removed instead.
  sample: >-
    Internal error occurred: registry.redhat.io/rhscl/ruby-25-rhel7:latest: Get
    https://registry.redhat.io/v2/rhscl/ruby-25-rhel7/manifests/latest: unauthorized: Please login to the Red Hat Registry using your
    Customer Portal credentials.
  counterSample: 'Get https://registry.redhat.io/v2/: net/http: TLS handshake timeout'

- name: registry refuses the login
  platform: any registry
  pattern: 'https://(?P<registry>[\w.:-]+)/v2/\S+/(?:manifests|tags)/\S+ (?i:unauthorized|denied)|may not have access to the container image \\*"?(?P<registry>[\w:-]+\.[\w.:-]+)/'
  remedy: '${registry} refuses the login: give it a pull secret that may read the image, or correct the image''s name.'
  sample: 'Import failed (Unauthorized): you may not have access to the container image "quay.io/example/gateway:latest"'
  counterSample: 'GET https://quay.io/v2/example/gateway/manifests/latest: MANIFEST_UNKNOWN: manifest unknown'

- name: wrong network in flannel
  platform: flannel
  contains: ['flannel net config doesn''t contain']
  remedy: 'set Network in flannel''s net-conf.json to the cluster''s pod CIDR.'
  sample: >-
    failed to acquire lease: subnet "10.244.0.0/16" specified in the flannel net config doesn't contain "192.168.0.0/24" PodCIDR of the
    "master" node
  counterSample: 'Found network config - Backend type: vxlan'

- name: no BGP session
  platform: Calico
  contains: ['BGP not established']
  remedy: >-
    if that is not the address by which nodes reach each other, name the right interface in Calico's address autodetection. If it is,
    allow TCP 179 between nodes.
  sample: 'calico/node is not ready: BIRD is not ready: BGP not established with 10.0.2.15'
  counterSample: 'Number of node(s) with BGP peering established = 2'

- name: kubelet port dropped
  platform: metrics-server
  pattern: ':10250\b.*(?:i/o timeout|deadline exceeded|no route to host)'
  remedy: 'allow TCP 10250 to the nodes from this pod, in their firewall or security group.'
  sample: 'Get "https://10.0.1.7:10250/metrics/resource": context deadline exceeded'
  counterSample: 'Get "https://10.0.1.7:10250/metrics/resource": dial tcp 10.0.1.7:10250: connect: connection refused'

- name: kubelet called by name
  platform: metrics-server
  pattern: ':10250\b.*no such host'
  remedy: 'have it call kubelets by address: --kubelet-preferred-address-types=InternalIP.'
  sample: 'Get https://node1:10250/stats/summary: dial tcp: lookup node1 on 10.96.0.10:53: no such host'
  counterSample: 'Get https://node1:9100/metrics: dial tcp: lookup node1 on 10.96.0.10:53: no such host'

- name: kubelet without a certificate
  platform: metrics-server
  pattern: ':10250\b.*tls: internal error'
  remedy: 'the kubelets have no serving certificate: approve their requests (kubectl get csr).'
  sample: 'Get "https://10.0.1.7:10250/metrics/resource": remote error: tls: internal error'
  counterSample: 'Get "https://example.com:443/": remote error: tls: internal error'

- name: conntrack limit is read-only
  platform: kube-proxy
  contains: ['nf_conntrack_max: permission denied']
  remedy: 'set conntrack.maxPerCore to 0 in kube-proxy''s configuration: it may not change the host''s limit.'
  sample: 'open /proc/sys/net/netfilter/nf_conntrack_max: permission denied'
  counterSample: 'Set sysctl ''net/netfilter/nf_conntrack_max'' to 131072'

- name: certificate outside its validity
  platform: Go
  contains: ['x509: certificate has expired or is not yet valid']
  kind: certificate
  remedy: 'correct the node''s clock, or renew that certificate.'
  waitsOn: [node-clock]
  sample: 'x509: certificate has expired or is not yet valid: current time 2024-03-01T09:45:00Z is before 2024-03-01T09:55:12Z'
  counterSample: 'token has expired'

- name: unknown CA
  platform: Go
  contains: ['x509: certificate signed by unknown authority']
  kind: certificate
  remedy: 'give it the CA that signed that server''s certificate.'
  sample: 'tls: failed to verify certificate: x509: certificate signed by unknown authority'
  counterSample: 'remote error: tls: unknown certificate authority'

- name: too many open files
  platform: Linux
  contains: ['too many open files']
  remedy: 'raise the node''s limits on open files and inotify instances (fs.inotify.max_user_instances).'
  sample: 'failed to create fsnotify watcher: too many open files'
  counterSample: '429 Too Many Requests'

- name: root user refused
  platform: kubelet
  contains: ['runAsNonRoot and image']
  remedy: 'give the container a numeric runAsUser other than 0.'
  sample: 'container has runAsNonRoot and image will run as root'
  counterSample: 'must set securityContext.runAsNonRoot=true'

- name: runtime panic
  platform: Go
  pattern: '^panic: runtime error'
  remedy: 'that is a bug in the program, or a setting that it did not expect: try another release of its image.'
  sample: 'panic: runtime error: invalid memory address or nil pointer dereference'
  counterSample: 'panic: open /etc/config.yaml: no such file or directory'

- name: deletion protection of a load balancer
  platform: AWS
  contains: ['deletion_protection is enabled, cannot delete the']
  remedy: 'if the load balancer is to go, set deletion_protection.enabled=false in the object''s annotation load-balancer-attributes.'
  sample: 'Failed build model due to deletion_protection is enabled, cannot delete the ingress: web'
  counterSample: 'Failed build model due to couldn''t auto-discover subnets'
