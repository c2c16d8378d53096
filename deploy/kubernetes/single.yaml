# One gateway, on a volume. It needs a Secret: see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: halfway
spec:
  selector: {app.kubernetes.io/name: halfway}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: halfway
spec:
  serviceName: halfway
  replicas: 1 # a second one would have data of its own: for several, use postgres.yaml
  selector:
    matchLabels: {app.kubernetes.io/name: halfway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: halfway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: gateway
          image: halfway # build it, push it to your registry, and name it here
          ports:
            - {name: http, containerPort: 8080}
          env:
            - name: HALFWAY_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: halfway, key: admin-token}
            - name: HALFWAY_PREVIOUS_ADMIN_TOKEN
              valueFrom:
                secretKeyRef: {name: halfway, key: previous-admin-token, optional: true}
            # Below the volume's root, which may hold a lost+found that only root can read.
            - {name: HALFWAY_DATA, value: /data/halfway}
            - {name: HALFWAY_LOG_FORMAT, value: json}
          # /healthz also answers during a recovery or a migration, so no startup probe is needed.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          resources:
            requests: {cpu: 500m, memory: 1Gi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 20Gi}
