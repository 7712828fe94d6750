apiVersion: v1
kind: List
metadata: {resourceVersion: ""}
items:
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: app_settings, namespace: default, creationTimestamp: null, uid: 0b1c}
  data: {port: "8080", debug: "yes", umask: "0755", version: "1.10", empty: "", app.ini: "[main]\nname = café\n"}
  binaryData: {logo: AAEC/w==}
- apiVersion: v1
  kind: Secret
  metadata:
    name: login
    namespace: default
    resourceVersion: "7"
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: '{"stringData":{"pin":"0042"}}'
  type: Opaque
  data: {user: Ym9i, pin: MDA0Mg==}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: app.data, namespace: default}
  spec: {volumeMode: Filesystem, resources: {}}
  status: {phase: Bound}
- apiVersion: v1
  kind: Pod
  metadata: {name: my_app, namespace: default}
  spec:
    dnsPolicy: ClusterFirst
    hostNetwork: true
    restartPolicy: Always
    securityContext: {}
    terminationGracePeriodSeconds: 30
    initContainers:
    - name: proxy
      image: proxy:1
      imagePullPolicy: IfNotPresent
      restartPolicy: Always
      ports: [{containerPort: 9000, hostPort: 9000, protocol: TCP}]
      resources: {}
      startupProbe: {grpc: {port: 9000, service: ""}, failureThreshold: 3, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    containers:
    - name: main_app
      image: app:1
      imagePullPolicy: IfNotPresent
      env:
      - {name: IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
      - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "0"}}}
      - {name: PIN, valueFrom: {secretKeyRef: {name: login, key: pin}}}
      envFrom: [{prefix: APP_, configMapRef: {name: app_settings}}]
      securityContext: {capabilities: {add: [NET_ADMIN], drop: [ALL]}}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      volumeMounts:
      - {name: app.data, mountPath: /data}
      - {name: all, mountPath: /etc/app}
      - {name: kube-api-access-x7k2p, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    volumes:
    - {name: app.data, persistentVolumeClaim: {claimName: app.data}}
    - {name: settings, configMap: {name: app_settings, defaultMode: 420}}
    - {name: login, secret: {secretName: login, defaultMode: 256}}
    - {name: facts, downwardAPI: {defaultMode: 420, items: [{path: labels, fieldRef: {apiVersion: v1, fieldPath: metadata.labels}}]}}
    - name: all
      projected:
        defaultMode: 420
        sources:
        - secret: {name: login, items: [{key: pin, path: keys/pin, mode: 288}]}
        - downwardAPI: {items: [{path: name, fieldRef: {apiVersion: v1, fieldPath: metadata.name}}]}
    - name: kube-api-access-x7k2p
      projected:
        defaultMode: 420
        sources:
        - serviceAccountToken: {expirationSeconds: 3607, path: token}
        - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
  status: {phase: Running}
