apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      volumes: [{name: login, secret: {secretName: login}}, {name: settings, configMap: {name: settings}}]
      containers:
        - name: c
          image: $IMAGE
          args: [append, /data/starts, db, --, serve]
          volumeMounts: [{name: data, mountPath: /data}, {name: login, mountPath: /login}, {name: settings, mountPath: /settings}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Service
metadata: {name: db}
spec: {clusterIP: None, selector: {app: db}, ports: [{port: 8080}]}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: open sesame}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {text: "größe: <1>"}
binaryData: {bytes: AP8=}
