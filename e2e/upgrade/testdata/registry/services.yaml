apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  type: NodePort
  selector: {app: web}
  ports: [{port: 80, targetPort: 8080}]
---
{kind: Service, apiVersion: v1beta1, id: manual, port: 8000}
