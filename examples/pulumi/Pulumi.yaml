name: fargate-dns
description: Takes an EKS cluster with no nodes from Pending CoreDNS to working DNS.
runtime: yaml

config:
  clusterName:
    type: string
  podExecutionRoleArn:
    type: string
  subnetIds:
    type: array
    items:
      type: string

resources:
  profiles:
    type: preflight:FargateProfiles
    properties:
      clusterName: ${clusterName}
      namePrefix: fargate-
      podExecutionRoleArn: ${podExecutionRoleArn}
      subnetIds: ${subnetIds}
      selectors:
        - namespace: kube-system
          labels:
            k8s-app: kube-dns
        - namespace: team-*

  coredns:
    type: preflight:Coredns
    properties:
      clusterName: ${profiles.clusterName}
      computeType: fargate

  ready:
    type: preflight:Gate
    properties:
      clusterName: ${coredns.clusterName}
      triggers:
        coredns: ${coredns.revision}
        profiles: ${profiles.revision}

  # Destroyed first. It deletes load balancers' objects only with PREFLIGHT_ALLOW_TEARDOWN set to the cluster's name.
  teardown:
    type: preflight:Teardown
    properties:
      name: ${ready.clusterName}
      clusterName: ${ready.clusterName}

variables:
  prerequisites:
    fn::invoke:
      function: preflight:getEksPrerequisites
      arguments:
        clusterName: ${clusterName}
        subnetIds: ${subnetIds}

  diagnosis:
    fn::invoke:
      function: preflight:getDiagnosis
      arguments:
        clusterName: ${ready.clusterName}
      options:
        dependsOn:
          - ${ready}

outputs:
  prerequisites: ${prerequisites.status}
  repairs: ${coredns.changes}
  status: ${diagnosis.status}
