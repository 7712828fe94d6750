apiVersion: apps/v1
kind: DaemonSet
metadata: {name: daemon, namespace: other}
spec:
  selector: {matchLabels: {app: daemon}}
  template:
    metadata: {labels: {app: daemon}}
    spec:
      volumes: [$HOST]
      containers: [{name: c, image: $IMAGE, args: [append, /host/starts, daemon, --, sleep], volumeMounts: [$MOUNT]}]
