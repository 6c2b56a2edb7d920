# Optional, on top of preflight-plan: the tests of admission webhooks.
# Without it a webhook that cannot be tested is under Not proved.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: preflight-webhooks
rules:
  # The certificate of a webhook that no dry run calls.
  # preflight-plan has this too, unless it was narrowed to the DNS namespace.
  - apiGroups: [""]
    resources: [pods/portforward]
    verbs: [get, create]
  # Dry runs, which make the API server call a webhook.
  # RBAC has no verb for a dry run, so these allow real writes too.
  # Whoever may create a workload can act as any service account of its namespace.
  # A webhook whose kind is left out is tested through services/proxy.
  - apiGroups: [""]
    resources: [configmaps, namespaces, persistentvolumeclaims, pods, services]
    verbs: [create]
  - apiGroups: ["networking.k8s.io"]
    resources: [ingresses]
    verbs: [create]
  - apiGroups: ["apps"]
    resources: [deployments]
    verbs: [create]
  - apiGroups: ["batch"]
    resources: [jobs]
    verbs: [create]
  # Whether the API server reaches a webhook that no dry run calls.
  # It allows a GET to any Service, so consider granting it with a Role in each webhook's namespace instead.
  - apiGroups: [""]
    resources: [services/proxy]
    verbs: [get]
