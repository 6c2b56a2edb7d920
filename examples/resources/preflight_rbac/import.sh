# Only a role and binding that this provider made can be imported.

# cluster_name/namespace/name, with no namespace for a cluster-wide grant
terraform import preflight_rbac.deployers prod/shop/deployers
terraform import preflight_rbac.metrics prod//metrics-reader

# In a region that is not the provider's
terraform import preflight_rbac.deployers prod@eu-west-1/shop/deployers

# Without a cluster_name: namespace/name, or name
terraform import preflight_rbac.deployers shop/deployers
