# Crashes once. The test then breaks this file, so only the store has the pod.
apiVersion: v1
kind: Pod
metadata: {name: crashed}
spec:
  volumes: [$HOST, {name: scratch, emptyDir: {}}]
  initContainers:
    - name: init
      image: $IMAGE
      args: [append, /host/starts, init, --, touch, /scratch/crash]
      volumeMounts: [$MOUNT, {name: scratch, mountPath: /scratch}]
  containers:
    - name: c
      image: $IMAGE
      args: [await, /scratch/crash, --, rm, /scratch/crash, --, exit, "1"]
      volumeMounts: [{name: scratch, mountPath: /scratch}]
