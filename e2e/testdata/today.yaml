# Shaped like a public manifest: it cannot run until the test has made it harmless.
apiVersion: v1
kind: ConfigMap
metadata: {name: shop}
data: {theme: dark}
---
apiVersion: v1
kind: Pod
metadata:
  name: shop
  namespace: retail
  labels: {app: shop}
spec:
  hostNetwork: true
  hostAliases: [{ip: 127.0.0.9, hostnames: [db]}]
  initContainers:
  - name: migrate
    image: shop.invalid/migrate
    command: [/migrate]
    envFrom: [{secretRef: {name: database}}]
  - name: proxy
    image: shop.invalid/proxy
    restartPolicy: Always
    securityContext: {capabilities: {add: [NET_ADMIN]}}
    startupProbe: {tcpSocket: {port: 9000}}
  containers:
  - name: app
    image: shop.invalid/app
    ports: [{containerPort: 80}]
    env:
    - {name: LOCALE, valueFrom: {configMapKeyRef: {name: shop, key: locale}}}
    readinessProbe: {httpGet: {path: /ready, port: 80}}
    lifecycle: {preStop: {exec: {command: [/drain]}}}
    securityContext: {runAsNonRoot: true}
    volumeMounts:
    - {name: config, mountPath: /etc/shop}
    - {name: orders, mountPath: /var/lib/shop}
    - {name: licence, mountPath: /etc/licence}
  volumes:
  - {name: config, projected: {sources: [{configMap: {name: shop}}, {secret: {name: tls, items: [{key: key, path: tls/key}]}}]}}
  - {name: orders, persistentVolumeClaim: {claimName: orders}}
  - {name: licence, hostPath: {path: /nonexistent/licence, type: File}}
