# A Pod as a cluster exports it, with anchors added.
apiVersion: v1
kind: Pod
metadata:
  name: shop.example
  namespace: prod
  creationTimestamp: null
  resourceVersion: "812"
  managedFields:
    - fieldsV1: {"f:spec": {}}
  labels: {version: 1.10, on: yes, empty: }
  annotations: {example.org/note: "café ☕"}
spec:
  hostNetwork: false
  securityContext: {}
  volumes:
    - name: scratch
    - name: socket
      hostPath: {path: /run/shop.sock, type: Socket}
  containers:
    - &web
      name: web
      image: shop/web:1.10
      command: [serve, "$(PORT)"]
      args: []
      env:
        - name: PORT
          value: 8080
      resources:
        limits: {cpu: 0.5, memory: 128Mi}
        requests: {cpu: 100m}
    - <<: *web
      name: admin
      image: shop/admin
      env:
      resources: {}
      ports:
        - containerPort: 9000
      volumeMounts:
        - name: socket
          mountPath: /run/shop.sock
          readOnly: yes
      livenessProbe:
        httpGet:
          port: "9000"
          scheme: HTTPS
          httpHeaders:
            - {name: X-Probe, value: 1}
        periodSeconds: 2
        terminationGracePeriodSeconds: 5
status:
  phase: Running
  notAField: true
