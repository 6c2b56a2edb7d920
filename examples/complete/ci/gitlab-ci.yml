# The job's image has preflight on PATH, and the job has AWS credentials.
cluster-health:
  script:
    - ./wait.sh --cluster-name "$CLUSTER_NAME"
  artifacts:
    when: always
    paths: [snapshot.json]
    reports:
      junit: preflight.xml
