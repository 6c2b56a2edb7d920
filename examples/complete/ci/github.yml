# The job has AWS credentials, and a checkout of this repository in preflight/, such as a submodule.
# From a repository of its own, the action is OWNER/REPOSITORY@COMMIT.
name: Cluster
on: workflow_dispatch

jobs:
  apply:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          submodules: true
      - uses: hashicorp/setup-terraform@v3
        with:
          terraform_wrapper: false
      - run: |
          terraform init
          terraform plan -out plan
          terraform show -json plan >"$RUNNER_TEMP/plan.json"

      - uses: ./preflight
        with:
          command: plan
          plan: ${{ runner.temp }}/plan.json

      - run: terraform apply plan

      - uses: ./preflight
        with:
          command: wait
          arguments: |
            --cluster-name=prod
            --release=shop/web
            --timeout=10m
