variable "selectors" {
  type    = list(object({ namespace = string, labels = optional(map(string)) }))
  default = [{ namespace = "kube-*" }]

  validation {
    condition = anytrue([
      for selector in var.selectors :
      provider::preflight::fargate_selector_matches(selector, "kube-system", { k8s-app = "kube-dns" })
    ])
    error_message = "One selector must pick CoreDNS's pods."
  }
}
