apiVersion: batch/v1
kind: Job
metadata: {name: finished}
spec:
  template:
    spec:
      restartPolicy: Never
      volumes: [$HOST]
      containers: [{name: c, image: $IMAGE, args: [append, /host/starts, finished, --, echo, done], volumeMounts: [$MOUNT]}]
---
# Its pod goes, so only the store knows that it has run.
apiVersion: batch/v1
kind: Job
metadata: {name: expired}
spec:
  ttlSecondsAfterFinished: 1
  template:
    spec:
      restartPolicy: Never
      volumes: [$HOST]
      containers: [{name: c, image: $IMAGE, args: [append, /host/starts, expired], volumeMounts: [$MOUNT]}]
