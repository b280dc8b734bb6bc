# One cujitd on each GPU node. Its cache and its sockets are in the node's /var/lib/cujit.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cujit
  labels:
    app.kubernetes.io/name: cujit
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cujit
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      # Two daemons cannot share a folder, so the old one must go first.
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cujit
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      nodeSelector:
        nvidia.com/gpu.present: "true"
      tolerations:
        - key: nvidia.com/gpu
          operator: Exists
          effect: NoSchedule
      runtimeClassName: nvidia
      automountServiceAccountToken: false
      # The daemon reads its flags from variables named CUJIT_*, as a Service's would be.
      enableServiceLinks: false
      # Requests get a minute to drain.
      terminationGracePeriodSeconds: 75
      securityContext:
        runAsUser: 4850
        runAsGroup: 4850
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        # The kubelet creates a host path for root, and fsGroup does not apply to one.
        - name: own-folder
          image: cujit:0.1.0
          command: [chown, "4850:4850", /var/lib/cujit]
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [CHOWN]
          volumeMounts:
            - name: folder
              mountPath: /var/lib/cujit
      containers:
        - name: cujitd
          image: cujit:0.1.0
          args:
            - --metrics=0.0.0.0:9464
            - --max-size=10G
            # The memory limit below covers these workers and the daemon.
            - --workers=4
            - --worker-memory=4G
          env:
            # Shows the driver to the daemon without taking a GPU from other pods.
            - name: NVIDIA_VISIBLE_DEVICES
              value: all
          ports:
            - name: metrics
              containerPort: 9464
          # The kubelet's own gRPC probe is plain TCP, which the daemon serves on loopback only.
          startupProbe:
            exec:
              command: [cujit, stats, --timeout=4s]
            timeoutSeconds: 5
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            exec:
              command: [cujit, stats, --timeout=4s]
            timeoutSeconds: 5
            periodSeconds: 10
          livenessProbe:
            exec:
              command: [cujit, stats, --timeout=15s]
            timeoutSeconds: 20
            periodSeconds: 30
          resources:
            requests:
              cpu: 500m
              memory: 1Gi
            limits:
              memory: 20Gi
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: folder
              mountPath: /var/lib/cujit
      volumes:
        - name: folder
          hostPath:
            path: /var/lib/cujit
            type: DirectoryOrCreate
