# Set the image and the servers here, create the Secret "stream-hawkes" as docs/deployment.md
# shows, then: kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: stream-hawkes
resources: [workers.yaml, services.yaml, disruption-budget.yaml]
labels:
  - pairs: { app.kubernetes.io/name: stream-hawkes }
    includeSelectors: true
images:
  - name: stream-hawkes
    newName: registry.example.com/stream-hawkes
    newTag: 0.1.0
configMapGenerator:
  - name: stream-hawkes
    literals:
      - STREAM_HAWKES_KAFKA=kafka:9092
      - STREAM_HAWKES_REDIS=redis://redis:6379
      - STREAM_HAWKES_NAME=stream-hawkes
      - STREAM_HAWKES_PARTITIONS=12
