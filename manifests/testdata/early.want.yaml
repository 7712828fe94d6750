apiVersion: v1
kind: Pod
metadata: {name: Shop, namespace: default, uid: 7d1c-AB}
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 10
  dnsPolicy: ClusterFirst
  securityContext: {}
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: cache, emptyDir: {}}
    - {name: content, hostPath: {path: /srv/content, type: ""}}
    - {name: run, hostPath: {path: /var/run, type: ""}}
    - {name: host-5, hostPath: {path: /run, type: ""}}
  containers:
    - name: net
      image: shop/web:1.10
      imagePullPolicy: Never
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      args: [serve, "$$(PORT)", "$$$", $HOME]
      workingDir: /srv
      resources:
        limits: {memory: 64Mi}
        requests: {memory: 64Mi, cpu: 250m}
      securityContext: {privileged: true}
      ports:
        - {name: http, containerPort: 80, hostPort: 8080, hostIP: 127.0.0.1, protocol: TCP}
        - {containerPort: 53, protocol: UDP}
      env:
        - {name: PRICE, value: $$$5 $$(each)}
        - {name: MODE, value: "0755"}
        - {name: BOTH, value: "yes"}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        - {name: content, mountPath: /content, readOnly: true}
        - {name: run, mountPath: /var/run}
      livenessProbe:
        httpGet: {path: /healthz, host: localhost, port: http, scheme: HTTP}
        initialDelaySeconds: 15
        timeoutSeconds: 1
        periodSeconds: 10
        successThreshold: 1
        failureThreshold: 3
      lifecycle:
        postStart:
          exec: {command: [warm, up]}
        preStop:
          httpGet: {path: /, port: 80, scheme: HTTP}
    - name: log-shipper
      image: localhost:5000/shop/log_shipper
      imagePullPolicy: Always
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
      args: [ship, --all]
      resources:
        limits: {memory: 50M}
        requests: {memory: 50M}
      volumeMounts:
        - {name: host-5, mountPath: /run}
        - {name: run, mountPath: /var/run}
      livenessProbe:
        tcpSocket: {port: 9000}
        timeoutSeconds: 1
        periodSeconds: 10
        successThreshold: 1
        failureThreshold: 3
