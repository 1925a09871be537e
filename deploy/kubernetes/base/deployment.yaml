# An unmodified memcached with the agent as a native sidecar (Kubernetes 1.29 or later). It is within the
# restricted Pod Security Standard. Put your own service in the place of `app`.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: app
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: app
  template:
    metadata:
      labels:
        app.kubernetes.io/name: app
        threadvitals: enabled
      annotations:
        kubectl.kubernetes.io/default-container: app
    spec:
      shareProcessNamespace: true
      automountServiceAccountToken: false
      # One user and group for both containers, so that the agent needs no capability.
      securityContext:
        runAsNonRoot: true
        runAsUser: 11211
        runAsGroup: 11211
        fsGroup: 11211
        seccompProfile:
          type: RuntimeDefault
      initContainers:
        - name: threadvitals
          image: threadvitals
          # This makes it a sidecar: it starts before the app, stops after it, and outlives its crashes.
          restartPolicy: Always
          args:
            - serve
            - --name=memcached
            - --web.listen-address=:10075
            - --dump.directory=/var/lib/threadvitals
            - --log.format=json
          ports:
            - name: threadvitals
              containerPort: 10075
          # It has no readiness probe, which would let the agent take the app out of service.
          livenessProbe:
            httpGet:
              path: /-/healthy
              port: 10075
            timeoutSeconds: 5
          # No CPU limit: a throttled agent would hold a running thread for longer while it copies its stack.
          resources:
            requests:
              cpu: 10m
              memory: 32Mi
            limits:
              memory: 256Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: incidents
              mountPath: /var/lib/threadvitals
      containers:
        - name: app
          image: memcached:1.6
          env:
            # Lets the agent in under Yama, if the program links the library. Others need ../ptrace there.
            - name: THREADVITALS_ALLOW_AGENT
              value: "1"
          ports:
            - name: memcached
              containerPort: 11211
          resources:
            requests:
              cpu: 50m
              memory: 96Mi
            limits:
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: incidents
          emptyDir: {}
