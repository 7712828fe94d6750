apiVersion: batch/v1
kind: Job
metadata: {name: later}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: c, image: $IMAGE, args: [get, "http://web/"]}]
