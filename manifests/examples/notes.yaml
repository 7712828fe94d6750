# A pod with its config and its data. Edit the message, and the server restarts
# with it; the init container adds a line to the claim each time the pod starts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: notes
data:
  MESSAGE: this text comes from a ConfigMap
---
apiVersion: v1
kind: Secret
metadata:
  name: notes
stringData:
  password: only-a-demo
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: notes
spec:
  accessModes: [ReadWriteOnce]
---
apiVersion: v1
kind: Pod
metadata:
  name: notes
spec:
  initContainers:
    - name: prepare
      image: podagent-demo:local
      imagePullPolicy: Never
      args: [append, /data/starts, started]
      volumeMounts:
        - {name: data, mountPath: /data}
  containers:
    - name: server
      image: podagent-demo:local
      imagePullPolicy: Never
      args: [serve, ":8080"]
      envFrom:
        - configMapRef: {name: notes}
      readinessProbe:
        httpGet: {path: /files/data/starts, port: 8080}
      volumeMounts:
        - {name: data, mountPath: /data}
        - {name: login, mountPath: /login}
  volumes:
    - name: data
      persistentVolumeClaim: {claimName: notes}
    - name: login
      secret: {secretName: notes, defaultMode: 0400}
