# Several gateways, on one PostgreSQL database. They need a Secret: see docs/kubernetes.md.
apiVersion: v1
kind: Service
metadata:
  name: halfway
spec:
  selector: {app.kubernetes.io/name: halfway}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: halfway
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: halfway}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: halfway
spec:
  replicas: 3
  minReadySeconds: 5
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {app.kubernetes.io/name: halfway}
  template:
    metadata:
      labels: {app.kubernetes.io/name: halfway}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 30 # the shutdown delay, and then 5 s for slow requests
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: halfway}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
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
            - name: HALFWAY_POSTGRES
              valueFrom:
                secretKeyRef: {name: halfway, key: postgres-url}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: HALFWAY_ADVERTISE, value: 'http://$(POD_IP):8080'} # with IPv6, http://[$(POD_IP)]:8080
            # Long enough for every load balancer to see that the pod is not ready.
            - {name: HALFWAY_SHUTDOWN_DELAY, value: 15s}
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
