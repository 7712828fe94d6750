# Two tiers across several machines, for podregistry. Post this file to
# /api/v1beta1/services first: a pod gets the variables of the Services that
# exist when it is made. Then ask any machine on port 30081.
apiVersion: v1
kind: Service
metadata:
  name: back
spec:
  selector: {tier: back}
  ports:
    - {port: 80, targetPort: http}
---
apiVersion: v1
kind: Service
metadata:
  name: front
spec:
  type: NodePort
  selector: {tier: front}
  ports:
    - {port: 80, targetPort: http, nodePort: 30081}
