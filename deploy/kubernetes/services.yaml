# Any worker serves the whole dashboard, which it reads from Redis.
apiVersion: v1
kind: Service
metadata:
  name: stream-hawkes
spec:
  selector: { app.kubernetes.io/name: stream-hawkes }
  ports:
    - { name: http, port: 8765, targetPort: http }
---
# One DNS record for each worker, ready or not, for Prometheus to scrape.
apiVersion: v1
kind: Service
metadata:
  name: stream-hawkes-workers
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: { app.kubernetes.io/name: stream-hawkes }
  ports:
    - { name: http, port: 8765, targetPort: http }
