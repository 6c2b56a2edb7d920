# cluster_name:fargate_profile_name
terraform import preflight_fargate_profile.apps prod:apps

# In a region that is not the provider's
terraform import preflight_fargate_profile.apps prod:apps@eu-west-1
