# The gate as a sidecar of the application that writes bronze. Needs Kubernetes 1.29 or later.
# Set the two images and the brokers, and create the password's secret:
#   kubectl create secret generic orders-assay --from-file=password=FILE
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders-assay
data:
  assay.yaml: |
    kafka:
      brokers: ["${KAFKA_BROKERS}"]
      tls: true
      sasl:
        mechanism: scram-sha-512
        username: orders-assay
        password_file: ${KAFKA_PASSWORD_FILE}
    limits:
      memory: 128MiB
    gates:
      - name: orders
        bronze: orders.bronze
        silver: orders.silver
        quarantine: orders.quarantine
        rules:
          - {name: has_id, expr: order_id != nil}
          - {name: valid_amount, expr: amount >= 0}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: orders
spec:
  replicas: 2
  selector:
    matchLabels: {app: orders}
  template:
    metadata:
      labels: {app: orders}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 60 # the gate stops after the application, and finishes its transaction
      containers:
        - name: orders
          image: registry.example.com/orders:1.0.0
      initContainers:
        - name: assay
          restartPolicy: Always # this makes it a sidecar
          image: registry.example.com/assay:1.0.0
          # A restarted container keeps its pod's name, and so takes its own partitions back at once.
          args: [run, --instance, "$(POD_NAME)", --listen, "0.0.0.0:9464", --log-format, json]
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - {name: KAFKA_BROKERS, value: "kafka.example.com:9093"}
            - {name: KAFKA_PASSWORD_FILE, value: /run/assay/password}
          ports:
            - {name: assay, containerPort: 9464}
          livenessProbe:
            httpGet: {path: /healthz, port: 9464}
            periodSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: 9464}
            periodSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: 100m, memory: 192Mi}
            limits: {cpu: "1", memory: 320Mi} # keep well above limits.memory, which counts only records
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts:
            - {name: assay-config, mountPath: /etc/assay, readOnly: true} # no subPath, which is never updated
            - {name: assay-secret, mountPath: /run/assay, readOnly: true}
            - {name: assay-tmp, mountPath: /tmp}
      volumes:
        - {name: assay-config, configMap: {name: orders-assay}}
        - {name: assay-secret, secret: {secretName: orders-assay}}
        - {name: assay-tmp, emptyDir: {}}
