image: nginx:1.27
replicas: 1
# Further manifests, each as YAML.
extraObjects: []
