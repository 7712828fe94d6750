# A web server, and a second container that writes to a directory they share.
# `make run` builds the image.
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
    - name: server
      image: podagent-demo:local
      imagePullPolicy: Never
      args: [serve, ":8080"]
      env:
        - name: MESSAGE
          value: edit manifests/examples/web.yaml and ask again
      ports:
        - containerPort: 8080
          hostPort: 18080
          hostIP: 127.0.0.1
      livenessProbe:
        httpGet:
          path: /healthz
          port: 8080
        periodSeconds: 10
      volumeMounts:
        - name: data
          mountPath: /data
          readOnly: true
    - name: writer
      image: podagent-demo:local
      imagePullPolicy: Never
      args: [tick, 5s, /data/ticks]
      volumeMounts:
        - name: data
          mountPath: /data
  volumes:
    - name: data
      emptyDir: {}
