apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 3
  selector:
    matchLabels: {app: web}
    matchExpressions:
      - key: app
        operator: In
        values: [web]
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 50%
      maxUnavailable: 0
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - {name: app, image: app}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    podagent/host-ip: 127.0.0.1
spec:
  type: NodePort
  selector: {app: web}
  ports:
    - port: 80
      targetPort: http
      nodePort: 30080
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs}
spec:
  selector: {matchLabels: {app: logs}}
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  template: {metadata: {labels: {app: logs}}, spec: {containers: [{name: app, image: app}]}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  selector: {matchLabels: {app: db}}
  ordinals:
    start: 1
  updateStrategy:
    rollingUpdate:
      partition: 1
  template:
    metadata: {labels: {app: db}}
    spec:
      containers:
        - {name: db, image: db, volumeMounts: [{name: data, mountPath: /data}]}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, creationTimestamp: null}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      status: {phase: Pending}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: 30 2 * * *
  timeZone: Europe/Berlin
  jobTemplate:
    metadata: {name: backup, creationTimestamp: null}
    spec:
      completionMode: Indexed
      completions: 2
      parallelism: 2
      template:
        spec:
          restartPolicy: Never
          containers:
            - {name: dump, image: db}
---
id: oldController
desiredState:
  replicas: 2
  replicasInSet: {name: old}
  podTemplate:
    labels: {name: old}
    desiredState:
      manifest:
        containers:
          - {image: app, ports: [{containerPort: 80}]}
---
id: old
port: 8000
labels: {name: old}
