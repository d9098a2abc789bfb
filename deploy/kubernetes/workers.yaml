apiVersion: apps/v1
kind: Deployment
metadata:
  name: stream-hawkes
spec:
  # Replicas beyond the number of partitions stand by.
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: stream-hawkes }
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: stream-hawkes }
    spec:
      # The Service's link variables would include STREAM_HAWKES_PORT=tcp://..., which is a setting.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: stream-hawkes }
      containers:
        - name: worker
          image: stream-hawkes
          args: [worker]
          envFrom:
            - configMapRef: { name: stream-hawkes }
            - secretRef: { name: stream-hawkes }
          ports:
            - { name: http, containerPort: 8765 }
          resources:
            requests: { cpu: "1", memory: 1Gi }
            limits: { memory: 2Gi }
          startupProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: files, mountPath: /etc/stream-hawkes, readOnly: true }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
        # Certificates and alert rules, if there are any.
        - name: files
          secret: { secretName: stream-hawkes-files, optional: true }
