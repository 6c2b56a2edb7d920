# Terraform destroys this before all that it depends on. So let it depend on the network
# and the cluster as whole modules, and on the releases of the controllers:
#
#   depends_on = [module.vpc, module.eks, helm_release.load_balancers, helm_release.karpenter]
#
# To destroy: PREFLIGHT_ALLOW_TEARDOWN=<the cluster's name> terraform destroy
resource "preflight_teardown" "this" {
  cluster_name = var.cluster_name
}
