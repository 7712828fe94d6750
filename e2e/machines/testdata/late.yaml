apiVersion: v1
kind: Pod
metadata: {name: late}
spec:
  terminationGracePeriodSeconds: 1
  containers: [{name: c, image: "busybox:1", args: [sleep, inf], ports: [{containerPort: 80, hostPort: 8000}]}]
