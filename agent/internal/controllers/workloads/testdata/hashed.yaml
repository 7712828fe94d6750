apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {colour: green}
---
apiVersion: v1
kind: Secret
metadata: {name: login}
stringData: {password: not-a-real-password}
---
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec: {containers: [{name: c, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: command}
spec: {containers: [{name: c, image: "app:1", command: [sh, -c], args: ["$(A) <&> é", ""], workingDir: /w, env: [{name: A, value: b}, {name: E}], stdin: true, tty: true, imagePullPolicy: Never}]}
---
apiVersion: v1
kind: Pod
metadata: {name: latest}
spec: {containers: [{name: c, image: app}]}
---
apiVersion: v1
kind: Pod
metadata: {name: amounts}
spec: {containers: [{name: c, image: "app:1", resources: {limits: {memory: 1.5Gi, cpu: "2"}, requests: {cpu: 250m}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: probes}
spec: {containers: [{name: c, image: "app:1", livenessProbe: {exec: {command: [a]}}, readinessProbe: {grpc: {port: 9}}, startupProbe: {tcpSocket: {port: 8}}, lifecycle: {preStop: {sleep: {seconds: 1}}, postStart: {httpGet: {port: 80}}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: security}
spec: {securityContext: {runAsUser: 0, fsGroup: 7, seccompProfile: {type: RuntimeDefault}, sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]}, containers: [{name: c, image: "app:1", securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}}]}
---
apiVersion: v1
kind: Pod
metadata: {name: ports}
spec: {hostname: h, shareProcessNamespace: true, containers: [{name: c, image: "app:1", ports: [{containerPort: 53, hostPort: 53, protocol: UDP, hostIP: 127.0.0.1}, {containerPort: 80, name: http}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: host}
spec: {hostNetwork: true, hostPID: true, hostIPC: true, containers: [{name: c, image: "app:1", ports: [{containerPort: 80}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: dns}
spec: {dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1], options: [{name: ndots, value: "2"}]}, containers: [{name: c, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: init}
spec: {initContainers: [{name: i, image: "app:1"}, {name: s, image: "app:1", restartPolicy: Always}], containers: [{name: c, image: "app:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: volumes}
spec: {volumes: [{name: m, emptyDir: {medium: Memory, sizeLimit: 1Mi}}, {name: e, emptyDir: {}}, {name: p, persistentVolumeClaim: {claimName: p}}, {name: h, hostPath: {path: /srv, type: Directory}}], containers: [{name: c, image: "app:1", volumeMounts: [{name: m, mountPath: /m}, {name: e, mountPath: /e}, {name: p, mountPath: /p, subPath: a}, {name: h, mountPath: /h, readOnly: true}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: env}
spec: {containers: [{name: c, image: "app:1", envFrom: [{prefix: X_, configMapRef: {name: settings}}], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: password}}}, {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: files}
spec: {volumes: [{name: s, secret: {secretName: login}}, {name: p, projected: {sources: [{configMap: {name: settings}}, {downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}}]}}], containers: [{name: c, image: "app:1", volumeMounts: [{name: s, mountPath: /s}, {name: p, mountPath: /p}]}]}
---
apiVersion: v1
kind: Pod
metadata: {name: in-place, annotations: {podagent/restart-on-config-change: "false"}}
spec: {volumes: [{name: s, secret: {secretName: login}}, {name: p, projected: {sources: [{configMap: {name: settings}}, {downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}}]}}], containers: [{name: c, image: "app:1", volumeMounts: [{name: s, mountPath: /s}, {name: p, mountPath: /p}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: c, image: "app:1"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: env}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: c, image: "app:1", envFrom: [{prefix: X_, configMapRef: {name: settings}}], env: [{name: P, valueFrom: {secretKeyRef: {name: login, key: password}}}, {name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: amounts}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: c, image: "app:1", resources: {limits: {memory: 1.5Gi, cpu: "2"}, requests: {cpu: 250m}}}]}
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: plain}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {containers: [{name: c, image: "app:1"}]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: host}
spec:
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {hostNetwork: true, hostPID: true, hostIPC: true, containers: [{name: c, image: "app:1", ports: [{containerPort: 80}]}]}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: files}
spec:
  serviceName: db
  selector: {matchLabels: {app: a}}
  template:
    metadata: {labels: {app: a}}
    spec: {volumes: [{name: s, secret: {secretName: login}}, {name: p, projected: {sources: [{configMap: {name: settings}}, {downwardAPI: {items: [{path: l, fieldRef: {fieldPath: metadata.labels}}]}}]}}], containers: [{name: c, image: "app:1", volumeMounts: [{name: s, mountPath: /s}, {name: p, mountPath: /p}]}]}
---
version: v1beta1
id: early
containers: [{name: c, image: "app:1", cpu: 100, memory: 67108864, ports: [{containerPort: 80, hostPort: 8080}], env: [{key: A, value: b}]}]
