apiVersion: apps/v1
kind: Deployment
metadata: {name: edge}
spec:
  selector: {matchLabels: {app: edge}}
  template:
    metadata: {labels: {app: edge}}
    spec:
      containers:
        - name: c
          image: $IMAGE
          env: [{name: MESSAGE, value: first edition}]
          ports: [{containerPort: 8080, hostPort: $PORT}]
          readinessProbe: {tcpSocket: {port: 8080}, periodSeconds: 1, timeoutSeconds: 60}
