apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: green}
---
apiVersion: v1
kind: Pod
metadata: {name: site, labels: {app: site}}
spec:
  initContainers: [{name: setup, image: "app:1", args: [exit, "0"]}]
  containers:
  - name: c
    image: app:1
    ports: [{containerPort: 80, hostPort: 8080}]
    envFrom: [{configMapRef: {name: settings}}]
    volumeMounts: [{name: scratch, mountPath: /scratch}, {name: settings, mountPath: /settings}]
  volumes: [{name: scratch, emptyDir: {}}, {name: settings, configMap: {name: settings}}]
