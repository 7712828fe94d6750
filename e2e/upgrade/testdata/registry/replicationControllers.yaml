apiVersion: v1
kind: ReplicationController
metadata: {name: web}
spec:
  replicas: 2
  selector: {app: web}
  template:
    metadata: {labels: {app: web}}
    spec:
      volumes: [$HOST]
      containers:
        - name: c
          image: $IMAGE
          args: [append, /host/starts, web, --, serve]
          readinessProbe: {httpGet: {path: /healthz, port: 8080}, periodSeconds: 1, timeoutSeconds: 60}
          volumeMounts: [$MOUNT]
