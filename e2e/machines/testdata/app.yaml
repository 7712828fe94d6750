# web is a client of db, and db of its peer. Each notes in the claim what it still finds as it stops.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: scripts}
data:
  common: |
    note() { echo "$*"; echo "$*" >>/data/log; sync /data/log; }
    finds() { wget -q -O /dev/null "http://$1/common" && echo yes || echo no; }
    # As a pool of connections does.
    hold() { while :; do nc "$1" 7000 -e sleep inf; sleep 1; done & }
    serve() { httpd -p "$1" -h /scripts; while :; do sleep inf & wait $!; done; }
    accept() { nc -ll -p 7000 -e cat & }
  web: |
    . /scripts/common
    trap 'sleep 2; note "web stops: db $(finds db)"; exit' TERM
    hold db
    serve 80
  db: |
    . /scripts/common
    trap 'sleep 3; note "db stops: peer $(finds peer), sidecar $(finds 127.0.0.1:81)"; exit' TERM
    hold peer
    accept
    serve 80
  hook: |
    . /scripts/common
    note "db hook: peer $(finds peer)"
  sidecar: |
    . /scripts/common
    trap 'note "sidecar stops"; exit' TERM
    serve 81
  peer: |
    . /scripts/common
    trap 'note "peer stops"; exit' TERM
    accept
    serve 80
  work: |
    trap 'exit 0' TERM
    echo began >>/data/work; sync /data/work
    until [ -e /data/finish ]; do sleep 2 & wait $!; done
    echo finished >>/data/work; sync /data/work
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Service
  metadata: {name: web}
  spec: {type: NodePort, selector: {app: web}, ports: [{port: 80, nodePort: 30080}]}
- apiVersion: v1
  kind: Service
  metadata: {name: db}
  spec: {selector: {app: db}, ports: &ports [{name: http, port: 80}, {name: pool, port: 7000}]}
- apiVersion: v1
  kind: Service
  metadata: {name: peer}
  spec: {selector: {app: peer}, ports: *ports}
- apiVersion: v1
  kind: Pod
  metadata: {name: db, labels: {app: db}}
  spec:
    terminationGracePeriodSeconds: 80
    volumes: &volumes [{name: data, persistentVolumeClaim: {claimName: data}}, {name: scripts, configMap: {name: scripts}}]
    initContainers:
    - name: sidecar
      restartPolicy: Always
      image: busybox:1
      args: [sh, /scripts/sidecar]
      volumeMounts: &mounts [{name: data, mountPath: /data}, {name: scripts, mountPath: /scripts}]
    containers:
    - name: c
      image: busybox:1
      args: [sh, /scripts/db]
      volumeMounts: *mounts
      lifecycle: {preStop: {exec: {command: [sh, /scripts/hook]}}}
      resources: {requests: {cpu: 100m, memory: 16Mi}, limits: {cpu: 500m, memory: 64Mi}}
- apiVersion: v1
  kind: Pod
  metadata: {name: peer, labels: {app: peer}}
  spec:
    terminationGracePeriodSeconds: 80
    volumes: *volumes
    containers: [{name: c, image: "busybox:1", args: [sh, /scripts/peer], volumeMounts: *mounts}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web}
  spec:
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        terminationGracePeriodSeconds: 80
        volumes: *volumes
        containers: [{name: c, image: "busybox:1", args: [sh, /scripts/web], volumeMounts: *mounts}]
- apiVersion: batch/v1
  kind: Job
  metadata: {name: work}
  spec:
    template:
      metadata: {labels: {app: work}}
      spec:
        restartPolicy: Never
        volumes: *volumes
        containers: [{name: c, image: "busybox:1", args: [sh, /scripts/work], volumeMounts: *mounts}]
