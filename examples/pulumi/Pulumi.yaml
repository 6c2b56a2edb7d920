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
  profile:
    type: preflight:FargateProfile
    properties:
      clusterName: ${clusterName}
      fargateProfileNamePrefix: dns-
      podExecutionRoleArn: ${podExecutionRoleArn}
      subnetIds: ${subnetIds}
      selectors:
        - namespace: kube-system
          labels:
            k8s-app: kube-dns

  coredns:
    type: preflight:Coredns
    properties:
      clusterName: ${profile.clusterName}
      computeType: fargate

  ready:
    type: preflight:Gate
    properties:
      clusterName: ${coredns.clusterName}
      triggers:
        coredns: ${coredns.revision}
        profile: ${profile.arn}

variables:
  diagnosis:
    fn::invoke:
      function: preflight:getDiagnosis
      arguments:
        clusterName: ${ready.clusterName}
      options:
        dependsOn:
          - ${ready}

outputs:
  repairs: ${coredns.changes}
  status: ${diagnosis.status}
