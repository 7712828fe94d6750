apiVersion: v1
kind: Pod
metadata:
  name: confined
  annotations: {container.apparmor.security.beta.kubernetes.io/free: unconfined}
spec:
  hostNetwork: true
  terminationGracePeriodSeconds: 1
  containers:
  - {name: c, image: "busybox:1", args: [sleep, inf], resources: {requests: {memory: 24Mi}}}
  - {name: free, image: "busybox:1", args: [sleep, inf]}
  - {name: own, image: "busybox:1", args: [sleep, inf], securityContext: {appArmorProfile: {type: Localhost, localhostProfile: own}}}
---
apiVersion: v1
kind: Pod
metadata: {name: greedy}
spec:
  restartPolicy: Never
  containers:
  - {name: a, image: "busybox:1", args: &greed [dd, if=/dev/zero, of=/dev/null, bs=64M], resources: &little {limits: {memory: 24Mi}}}
  - {name: b, image: "busybox:1", args: *greed, resources: *little}
  - {name: c, image: "busybox:1", args: *greed, resources: *little}
  - {name: d, image: "busybox:1", args: *greed, resources: *little}
