apiVersion: v1
kind: Pod
metadata: {name: new, labels: {app: new}}
spec:
  # Its own name would hide the Service's.
  hostname: new-pod
  containers: [{name: c, image: $IMAGE, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 60}}]
---
apiVersion: v1
kind: Service
metadata: {name: new}
spec: {selector: {app: new}, ports: [{port: 80, targetPort: 8080}]}
