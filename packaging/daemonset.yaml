# Runs the recorder on every node. `make image` builds its image, and docs/install.md says how to get that there.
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
      # To list the tasks that are still asleep, their cgroups under cgroup v1, and the node's mounts.
      hostPID: true
      priorityClassName: system-node-critical
      terminationGracePeriodSeconds: 25
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: iorec
          image: localhost/iorec:0.1.0
          # A pod's own host name changes each time that it is replaced.
          # To send segments off the node, add --upload=https://COLLECTOR:7447.
          # For Prometheus, add "--metrics=[::]:7448". No port is open otherwise.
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
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            # SELinux lets a container of the usual type neither use bpf(2) nor read the node's files.
            seLinuxOptions:
              type: spc_t
            capabilities:
              drop: [ALL]
              # The recorder gives these up once its probes are attached, but for BPF on some older kernels.
              add:
                - BPF
                - PERFMON
                - SYS_NICE
                # Linux 5.10 counts the probes' memory as locked, and a pod cannot be given a higher limit.
                - SYS_RESOURCE
                # Older default seccomp profiles, CRI-O's among them, allow bpf(2) only with this.
                # Under containerd 1.6.20 or later it can go.
                - SYS_ADMIN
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
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        # The node's own tmpfs, so that the ring outlives the pod.
        - name: ring
          hostPath: {path: /run/iorec, type: DirectoryOrCreate}
        # A container otherwise sees only its own cgroup.
        - name: cgroups
          hostPath: {path: /sys/fs/cgroup, type: Directory}
        # kubelet's links there are named after pods and containers. The logs themselves stay out of reach.
        - name: container-logs
          hostPath: {path: /var/log/containers, type: DirectoryOrCreate}
