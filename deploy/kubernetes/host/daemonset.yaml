# Watches every pod and systemd service of each node (Kubernetes 1.30 or later).
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: threadvitals
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: threadvitals
  template:
    metadata:
      labels:
        app.kubernetes.io/name: threadvitals
        threadvitals: enabled
    spec:
      hostPID: true
      # Pods are named from the kubelet's log folders, through /proc/1/root, so it calls no API.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: threadvitals
          image: threadvitals
          args:
            - serve
            - --host
            - --web.listen-address=:10075
            - --dump.directory=/var/lib/threadvitals
            - --log.format=json
          ports:
            - name: threadvitals
              containerPort: 10075
          livenessProbe:
            httpGet:
              path: /-/healthy
              port: 10075
            timeoutSeconds: 5
          # No CPU limit: a throttled agent would hold a running thread for longer while it copies its stack.
          resources:
            requests:
              cpu: 30m
              memory: 128Mi
            limits:
              memory: 768Mi
          securityContext:
            # Kubernetes sets no ambient capabilities, so only root keeps the added ones past exec.
            runAsUser: 0
            runAsGroup: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_PTRACE, DAC_READ_SEARCH]
            seccompProfile:
              type: RuntimeDefault
            # A runtime's AppArmor and SELinux policies keep a container from reading the node's processes.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: incidents
              mountPath: /var/lib/threadvitals
      volumes:
        # Incidents, and the names of services, outlive the pod.
        - name: incidents
          hostPath:
            path: /var/lib/threadvitals
            type: DirectoryOrCreate
