# Runs the recorder on every node. Build an image that holds the iorec program, and name it below.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: iorec
  namespace: kube-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: iorec
  template:
    metadata:
      labels:
        app.kubernetes.io/name: iorec
    spec:
      automountServiceAccountToken: false
      # To list the tasks that are still asleep, and to find their cgroups under cgroup v1.
      hostPID: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 25
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: iorec
          image: registry.example.com/iorec:0.1.0
          # A pod's own host name changes each time that it is replaced.
          # To send segments off the node, add --upload=https://COLLECTOR:7447.
          command: [iorec, record, "--host-name=$(NODE_NAME)"]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: IOREC_TOKEN
              valueFrom:
                secretKeyRef: {name: iorec, key: token, optional: true}
          # Only a privileged container may open /dev/kmsg, so this one does not record the kernel's log.
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_NICE]
          resources:
            requests: {cpu: 50m, memory: 576Mi}
            # The ring and the snapshots are in a tmpfs, and count here. So does the buffer, which
            # beyond 64 CPUs takes 640 KiB for each: this is enough for 768.
            limits: {memory: 1Gi}
          livenessProbe:
            exec:
              command: [iorec, status]
            initialDelaySeconds: 30
            periodSeconds: 60
            timeoutSeconds: 30
          volumeMounts:
            - {name: ring, mountPath: /run/iorec}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
      volumes:
        # The node's own tmpfs, so that the ring outlives the pod.
        - name: ring
          hostPath: {path: /run/iorec, type: DirectoryOrCreate}
        # A container otherwise sees only its own cgroup.
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
