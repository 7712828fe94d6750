kind: Pod
apiVersion: v1beta1
id: early
desiredState:
  manifest: {version: v1beta1, containers: [{name: c, image: $IMAGE}]}
---
apiVersion: v1
kind: Pod
metadata: {name: finished}
spec:
  restartPolicy: Never
  volumes: [$HOST]
  containers: [{name: c, image: $IMAGE, args: [append, /host/starts, finished], volumeMounts: [$MOUNT]}]
---
apiVersion: v1
kind: Pod
metadata: {name: too-large}
spec:
  containers: [{name: c, image: $IMAGE, resources: {requests: {cpu: "10000"}}}]
