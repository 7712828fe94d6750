apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [$HOST]
      containers:
        - name: c
          image: $IMAGE
          args: [append, /host/starts, web, --, serve]
          env: [{name: MESSAGE, valueFrom: {configMapKeyRef: {name: site, key: message}}}]
          ports: [{name: http, containerPort: 8080}]
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 60}
          resources: {limits: {memory: 128Mi}, requests: {cpu: 100m}}
          volumeMounts: [$MOUNT]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: site}
data: {message: served all along}
---
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: http}]
