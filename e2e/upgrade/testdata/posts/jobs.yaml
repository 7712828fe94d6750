apiVersion: batch/v1
kind: Job
metadata: {name: failed}
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      volumes: [$HOST]
      containers: [{name: c, image: $IMAGE, args: [append, /host/starts, failed, --, exit, "3"], volumeMounts: [$MOUNT]}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: unfinished}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [$HOST]
      containers: [{name: c, image: $IMAGE, args: [append, /host/starts, unfinished, --, await, /host/finish], volumeMounts: [$MOUNT]}]
