locals {
  proposals = merge(
    length(local.selectors) == 0 ? {} : { packed = { subnet_ids = var.subnet_ids, given_role = var.pod_execution_role } },
    {
      for key, profile in local.named :
      "named/${key}" => { subnet_ids = profile.subnet_ids, given_role = profile.create_iam_role ? null : { arn = profile.iam_role_arn } }
    },
  )

  # The ARN of a role that this module makes is unknown in the first plan, and would put off
  # the check of the subnets until the apply. So this stands for it, and its findings do not count.
  role_to_come = "arn:${local.cluster.partition}:iam::${local.cluster.account_id}:role/preflight-role-to-come"

  # The data source warns of what it could not read. That is no error here, so that a plan with few permissions still works.
  unread = ["permission_missing", "read_failed"]

  same_apply_advice = "If this apply makes the fix, give the module depends_on on what makes it, or set check_prerequisites = false."

  subnet_errors = {
    for key in keys(local.proposals) : key => var.check_prerequisites ? [
      for f in data.preflight_fargate_prerequisites.subnets[key].findings : join("\n", concat(["${f.summary} [${f.code}]"], f.evidence, ["Fix: ${f.remedy}"]))
      if f.severity == "error" && !contains(local.unread, f.code) && f.code != "fargate_role_invalid"
    ] : []
  }
}

# Terraform puts off a data source that has a condition while anything behind it has a change pending, such as a
# new cluster. This one has no condition, and takes neither the cluster nor the role, so subnets that exist are
# checked in the plan. Those that are new are checked after the cluster, to which role_to_come refers.
data "preflight_fargate_prerequisites" "subnets" {
  for_each = { for key, proposal in local.proposals : key => proposal if var.check_prerequisites }

  region                 = var.region
  subnet_ids             = each.value.subnet_ids
  pod_execution_role_arn = local.role_to_come
}

data "preflight_fargate_prerequisites" "this" {
  for_each = { for key, proposal in local.proposals : key => proposal if var.check_prerequisites }

  cluster_name           = var.cluster_name
  region                 = var.region
  subnet_ids             = each.value.subnet_ids
  pod_execution_role_arn = each.value.given_role == null ? local.role_to_come : each.value.given_role.arn

  lifecycle {
    postcondition {
      condition = !anytrue([
        for f in self.findings : f.severity == "error" && !contains(local.unread, f.code) && (each.value.given_role != null || f.code != "fargate_role_invalid")
      ])
      error_message = join("\n\n", concat(
        [
          for f in self.findings : join("\n", concat(["${f.summary} [${f.code}]"], f.evidence, ["Fix: ${f.remedy}"]))
          if f.severity == "error" && !contains(local.unread, f.code) && (each.value.given_role != null || f.code != "fargate_role_invalid")
        ],
        [local.same_apply_advice],
      ))
    }
  }
}
