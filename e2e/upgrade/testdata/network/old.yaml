# The test edits the host names, which replaces the sandboxes.
apiVersion: v1
kind: Pod
metadata: {name: server, labels: {app: server}}
spec:
  hostname: server-first
  containers: [{name: c, image: $IMAGE, readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 60}}]
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  hostname: client-first
  containers: [{name: c, image: $IMAGE, args: [echo, $MARK, --, sleep]}]
---
apiVersion: v1
kind: Service
metadata: {name: server}
spec: {type: NodePort, selector: {app: server}, ports: [{port: 80, targetPort: 8080, nodePort: $PORT}]}
---
apiVersion: v1
kind: Service
metadata: {name: idle}
spec: {selector: {app: server}, ports: [{port: 80, targetPort: 8080}]}
