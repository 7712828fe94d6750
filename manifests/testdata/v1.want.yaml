apiVersion: v1
kind: Pod
metadata:
  name: shop.example
  namespace: prod
  labels: {version: "1.10", "on": "yes", empty: ""}
  annotations: {example.org/note: "café ☕"}
spec:
  restartPolicy: Always
  terminationGracePeriodSeconds: 30
  securityContext: {}
  dnsPolicy: ClusterFirst
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: socket, hostPath: {path: /run/shop.sock, type: Socket}}
  containers:
    - name: web
      image: shop/web:1.10
      imagePullPolicy: IfNotPresent
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      command: [serve, "$(PORT)"]
      env: [{name: PORT, value: "8080"}]
      resources:
        limits: {cpu: 500m, memory: 128Mi}
        requests: {cpu: 100m, memory: 128Mi}
    - name: admin
      image: shop/admin
      imagePullPolicy: Always
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      command: [serve, "$(PORT)"]
      ports: [{containerPort: 9000, protocol: TCP}]
      volumeMounts: [{name: socket, mountPath: /run/shop.sock, readOnly: true}]
      livenessProbe:
        httpGet:
          path: /
          port: 9000
          scheme: HTTPS
          httpHeaders: [{name: X-Probe, value: "1"}]
        timeoutSeconds: 1
        periodSeconds: 2
        successThreshold: 1
        failureThreshold: 3
        terminationGracePeriodSeconds: 5
