apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: stream-hawkes
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: stream-hawkes }
