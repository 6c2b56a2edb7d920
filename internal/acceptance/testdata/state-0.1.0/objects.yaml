apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: web
  labels: {app.kubernetes.io/managed-by: terraform-provider-preflight}
  annotations: {terraform-provider-preflight/owner: m2tjb5fbupzrpsrnxbuun64vkq}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: web
  labels: {app.kubernetes.io/managed-by: terraform-provider-preflight}
  annotations: {terraform-provider-preflight/owner: m2tjb5fbupzrpsrnxbuun64vkq}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: web}
subjects: [{kind: ServiceAccount, name: web, namespace: default}]
