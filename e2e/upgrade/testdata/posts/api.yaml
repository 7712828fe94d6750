apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      volumes: [{name: uploads, persistentVolumeClaim: {claimName: uploads}}]
      containers: [{name: c, image: $IMAGE, envFrom: [{secretRef: {name: api}}], volumeMounts: [{name: uploads, mountPath: /uploads}]}]
---
apiVersion: v1
kind: Secret
metadata: {name: api}
stringData: {MESSAGE: first edition}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}
---
apiVersion: v1
kind: Service
metadata: {name: api}
spec: {type: NodePort, selector: {app: api}, ports: [{port: 80, targetPort: 8080}]}
