# Every field of a ContainerManifest, in its older and newer spellings.
version: v1beta2
id: Shop
uuid: 7d1c-AB
restartPolicy: {onFailure: {}}
volumes:
  - name: scratch
  - name: cache
    source: {emptyDir: {}}
  - name: content
    source:
      hostDir: {path: /srv/content}
containers:
  - name: net
    image: shop/web:1.10
    imagePullPolicy: PullNever
    command: [serve, "$(PORT)", "$$", $HOME]
    workingDir: /srv
    memory: 67108864
    cpu: 250
    privileged: true
    ports:
      - {name: http, containerPort: 80, hostPort: "8080", hostIP: 127.0.0.1}
      - {containerPort: 53, protocol: udp}
    env:
      - {name: PRICE, value: $$5 $(each)}
      - {key: MODE, value: 0755}
      - {name: BOTH, key: BOTH, value: yes}
    volumeMounts:
      - {name: scratch, mountPath: /tmp}
      - {name: content, path: /content, readOnly: true, mountType: HOST}
      - {name: run, mountPath: /var/run, mountType: HOST}
    livenessProbe:
      enabled: true
      type: http
      initialDelaySeconds: 15
      httpGet: {path: healthz, host: localhost, port: http}
    lifecycle:
      postStart:
        exec: {command: [warm, up]}
      preStop:
        httpGet: {port: "80"}
  - image: localhost:5000/shop/log_shipper
    command: ship  --all
    memory: 50000000
    volumeMounts:
      - {name: run, path: /run, mountType: HOST}
      - {name: again, path: /var/run, mountType: HOST}
    livenessProbe:
      tcpSocket: {port: 9000}
