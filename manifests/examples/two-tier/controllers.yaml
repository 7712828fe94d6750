# Post this file to /api/v1beta1/replicationControllers, after services.yaml.
# Every machine needs the image, which `make run` builds.
apiVersion: v1
kind: ReplicationController
metadata:
  name: back
spec:
  replicas: 2
  selector: {tier: back}
  template:
    metadata:
      labels: {tier: back}
    spec:
      containers:
        - name: server
          image: podagent-demo:local
          imagePullPolicy: Never
          args: [serve, ":8080"]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
---
# Each of these asks the back tier, wherever that runs, and passes the answer on.
apiVersion: v1
kind: ReplicationController
metadata:
  name: front
spec:
  replicas: 3
  selector: {tier: front}
  template:
    metadata:
      labels: {tier: front}
    spec:
      containers:
        - name: server
          image: podagent-demo:local
          imagePullPolicy: Never
          args: [front, "http://$(BACK_SERVICE_HOST):$(BACK_SERVICE_PORT)/", ":8080"]
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
