run "bring_up" {}

run "dns_answers" {
  module {
    source = "./tests/diagnose"
  }

  variables {
    cluster_name = run.bring_up.cluster_name
  }

  assert {
    condition     = data.preflight_diagnosis.this.healthy
    error_message = data.preflight_diagnosis.this.report
  }
}
