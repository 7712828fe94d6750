---
# An empty document.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: reader}
rules: []
---
apiVersion: v1
kind: List
items:
- apiVersion: v1
  kind: Pod
  metadata:
    name: messy
    creationTimestamp: null
  spec:
    containers:
    - &common
      name: first_one
      image: IMAGE
      args: [sleep]
      workingdir: /tmp
      env:
      - {name: PORT, value: 8080}
      - {name: AGREE, value: yes}
      - {name: MASK, value: 0755}
      - {name: VERSION, value: 1.10}
      envFrom:
      - configMapRef: {name: messy}
      securityContext:
        capabilities:
          drop: [CAP_CHOWN]
      volumeMounts:
      - {name: my_data, mountPath: "/data:Z"}
    - <<: *common
      name: second
      volumeMounts:
      - {name: my_data, mountPath: "/shared:z"}
    volumes:
    - name: my_data
      persistentVolumeClaim: {claimName: my_data}
  status: {phase: Failed}
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata: {name: my_data}
  spec: {accessModes: [ReadWriteOnce]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: messy}
  data:
    DEBUG: off
    TEXT: |
      déjà
      vu
---
