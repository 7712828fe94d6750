apiVersion: batch/v1
kind: CronJob
metadata: {name: cron}
spec:
  schedule: "* * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          volumes: [$HOST]
          containers: [{name: c, image: $IMAGE, args: [append, /host/starts, cron], volumeMounts: [$MOUNT]}]
