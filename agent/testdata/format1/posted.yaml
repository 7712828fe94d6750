apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: not-a-real-password}
---
apiVersion: v1
kind: Pod
metadata: {name: crashed}
spec: {containers: [{name: c, image: "app:1", envFrom: [{secretRef: {name: login}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: restarted}
spec: {containers: [{name: c, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: finished}
spec: {restartPolicy: Never, containers: [{name: c, image: "app:1", args: [exit, "0"]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {podagent/rollback-after: 30s}}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: c, image: "app:1", envFrom: [{secretRef: {name: login}}]}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec: {containers: [{name: c, image: "app:1", volumeMounts: [{name: data, mountPath: /data}]}]}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "app:1", args: [exit, "0"]}]}}}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: backup}
spec:
  schedule: 0 1 * * *
  timeZone: UTC
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "app:1", args: [exit, "0"]}]}}}}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec: {type: NodePort, selector: {app: web}, ports: [{port: 80}]}
