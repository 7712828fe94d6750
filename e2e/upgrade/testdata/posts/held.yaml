# The test edits its image to one that is absent, so the version that runs is not the one declared.
apiVersion: v1
kind: Pod
metadata: {name: held}
spec:
  containers: [{name: c, image: $IMAGE, imagePullPolicy: Never}]
