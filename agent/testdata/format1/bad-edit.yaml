apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {podagent/rollback-after: 30s}}
spec:
  replicas: 2
  strategy: {type: Recreate}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: c, image: "app:2", args: [exit, "1"]}]}
