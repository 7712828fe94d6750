# Every kind, as a person writes it. app.export.yaml is the same from a cluster.
apiVersion: v1
kind: ConfigMap
metadata: {name: app_settings}
data:
  port: 8080
  debug: yes
  umask: 0755
  version: 1.10
  empty:
  app.ini: |
    [main]
    name = café
binaryData: {logo: AAEC/w==}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
data: {user: Ym9i, pin: b2xk}
stringData: {pin: 0042}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: app.data}
---
apiVersion: v1
kind: Pod
metadata: {name: my_app}
spec:
  hostNetwork: true
  initContainers:
    - name: proxy
      image: proxy:1
      restartPolicy: Always
      ports: [{containerPort: 9000}]
      startupProbe: {grpc: {port: 9000}}
      securityContext: {capabilities: {}}
  containers:
    - name: main_app
      image: app:1
      env:
        - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
        - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
        - {name: PIN, valueFrom: {secretKeyRef: {name: login, key: pin}}}
      envFrom: [{prefix: APP_, configMapRef: {name: app_settings}}]
      securityContext: {capabilities: {add: [CAP_NET_ADMIN], drop: [all]}}
      volumeMounts:
        - {name: app.data, mountPath: "/data:Z"}
        - {name: all, mountPath: "/etc/app:z"}
  volumes:
    - {name: app.data, persistentVolumeClaim: {claimName: app.data}}
    - {name: settings, configMap: {name: app_settings}}
    - {name: login, secret: {secretName: login, defaultMode: 0400}}
    - {name: facts, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}
    - name: all
      projected:
        sources:
          - secret: {name: login, items: [{key: pin, path: keys/pin, mode: 0o440}]}
          - downwardAPI: {items: [{path: name, fieldRef: {fieldPath: metadata.name}}]}
