# An unchanged program whose GPU compiles go to its node's cujitd. Put in your own image and command.
apiVersion: v1
kind: Pod
metadata:
  name: cujit-example
spec:
  restartPolicy: Never
  runtimeClassName: nvidia
  securityContext:
    runAsNonRoot: true
    # Not 4850: the daemon's own user may also stop it and clear its cache.
    runAsUser: 1000
    runAsGroup: 1000
    # The group that may reach the sockets.
    supplementalGroups: [4850]
    seccompProfile:
      type: RuntimeDefault
  initContainers:
    - name: copy-client
      image: cujit:0.1.0
      command: [cp, -R, /opt/cujit/bin, /opt/cujit/lib, /opt/cujit/libexec, /client]
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: client
          mountPath: /client
  containers:
    - name: program
      image: my-program:1
      command: [/opt/cujit/bin/cujit, run, --, /app/main]
      env:
        - name: CUJIT_ADDRESS
          value: unix:/var/lib/cujit/grpc.sock
      resources:
        limits:
          nvidia.com/gpu: 1
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      volumeMounts:
        - name: client
          mountPath: /opt/cujit
          readOnly: true
        # The folder and not the socket, which is a new file each time the daemon starts.
        - name: daemon
          mountPath: /var/lib/cujit
          readOnly: true
        # For `cujit run --summary` and `--record`.
        - name: tmp
          mountPath: /tmp
  volumes:
    - name: client
      emptyDir: {}
    - name: daemon
      hostPath:
        path: /var/lib/cujit
        type: Directory
    - name: tmp
      emptyDir: {}
