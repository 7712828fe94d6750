# A ContainerManifest, the format of 2014. It prints a line every second.
version: v1beta1
id: clock
containers:
  - name: clock
    image: podagent-demo:local
    command: [tick, 1s]
