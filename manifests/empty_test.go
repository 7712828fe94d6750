package manifests

import "testing"

// A chart renders these when a value is left out, and the API server takes them.
func TestEmptyValuesOfChartsAreValid(t *testing.T) {
	object := func(kind, rest string) string { return "{" + kind + ", metadata: {name: a}, " + rest + "}" }
	service := func(spec string) string {
		return object("apiVersion: v1, kind: Service", "spec: {selector: {a: b}, "+spec+"}")
	}
	claim := func(spec string) string {
		return object("apiVersion: v1, kind: PersistentVolumeClaim", "spec: {"+spec+"}")
	}
	const template = "selector: {matchLabels: {a: b}, matchExpressions: []}, template: {metadata: {labels: {a: b}, annotations: }, spec: {containers: [{name: c, image: i}]}}"
	const job = "template: {spec: {restartPolicy: Never, containers: [{name: c, image: i}]}}"
	var cases []problemCase
	for _, input := range []string{
		inSpec(`imagePullSecrets: [{name: ""}]`),
		inSpec("imagePullSecrets:\n- name:\n- {}\n-"),
		inSpec(`priorityClassName: ""` + "\n" + `schedulerName: ""` + "\n" + `serviceAccountName: ""` + "\n" + `nodeName: ""`),
		inSpec(`hostname: ""` + "\n" + `subdomain: ""` + "\n" + `dnsPolicy: ""` + "\n" + `restartPolicy: ""`),
		inSpec("affinity: {nodeAffinity: , podAffinity: }\ntolerations: []\ntopologySpreadConstraints:\nreadinessGates: []"),
		inSpec("dnsConfig: {}\nhostAliases: []\nresources: {limits: {}, requests: {}}\noverhead: {}\nschedulingGates: []\nresourceClaims: []"),
		inSpec(`securityContext: {seLinuxOptions: {level: ""}, sysctls: [], supplementalGroups: [], fsGroup: , windowsOptions: {}}`),
		inSpec(`volumes: [{name: a, emptyDir: {medium: "", sizeLimit: }}, {name: b, hostPath: {path: /b, type: ""}}, {name: c, emptyDir: }]`),
		inSpec(`volumes: [{name: a, projected: {sources: [{}]}}, {name: b, projected: {sources: }}, {name: c, configMap: {name: c, items: []}}]`),
		inContainer(`imagePullPolicy: ""` + "\n" + `workingDir: ""` + "\ncommand: []\nargs:\nenvFrom: []\nlifecycle: {}\nlivenessProbe:\nresizePolicy: []"),
		inContainer(`env: [{name: A, value: }, {name: B, value: "", valueFrom: }]`),
		inContainer(`ports: [{containerPort: 80, name: "", hostPort: , hostIP: "", protocol: ""}]`),
		inContainer("resources: {limits: {cpu: , memory: }, requests: , claims: []}"),
		inContainer("resources: {limits: {nvidia.com/gpu: 0, hugepages-2Mi: }, requests: {nvidia.com/gpu: 0}}"),
		inContainer(`securityContext: {capabilities: {add: , drop: []}, seLinuxOptions: {}, seccompProfile: , runAsUser: }`),
		inContainer(`readinessProbe: {httpGet: {port: 80, path: "", host: "", scheme: "", httpHeaders: [{name: A, value: ""}]}, periodSeconds: 0}`),
		v1Pod("volumes: [{name: a}]", `volumeMounts: [{name: a, mountPath: /a, subPath: "", subPathExpr: "", mountPropagation: , readOnly: }]`),
		`{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: "", labels: {a: , b: ""}, annotations: {a: , container.apparmor.security.beta.kubernetes.io/c: ""}},
		  spec: {containers: [{name: c, image: i}]}}`,
		service(`type: "", clusterIP: "", externalName: "", loadBalancerIP: "", externalIPs: [], loadBalancerSourceRanges: [], ports: [{port: 80, nodePort: , targetPort: ""}]`),
		service(`sessionAffinity: "", sessionAffinityConfig: {}, externalTrafficPolicy: "", ipFamilies: [], clusterIPs: [], ports: [{port: 80, nodePort: 0, name: ""}]`),
		`{apiVersion: v1, kind: Service, metadata: {name: a, annotations: {service.beta.kubernetes.io/load-balancer-source-ranges: ""}},
		  spec: {type: LoadBalancer, selector: {a: b}, ports: [{port: 80}]}}`,
		claim(`storageClassName: "", volumeName: "", selector: {matchLabels: {}}, volumeAttributesClassName: "", resources: {limits: {}}`),
		claim("dataSource: {}"),
		object("apiVersion: v1, kind: ConfigMap", "data: {a: }, binaryData: "),
		object("apiVersion: v1, kind: Secret", `type: "", data: {a: , b: ""}, stringData: {c: }`),
		object("apiVersion: v1, kind: Secret", `type: kubernetes.io/tls, data: {tls.crt: "", tls.key: ""}`),
		object("apiVersion: apps/v1, kind: Deployment", `spec: {replicas: , strategy: {type: "", rollingUpdate: {}}, `+template+"}"),
		object("apiVersion: apps/v1, kind: Deployment", "spec: {strategy: {type: Recreate, rollingUpdate: }, "+template+"}"),
		object("apiVersion: apps/v1, kind: DaemonSet", "spec: {updateStrategy: {rollingUpdate: {}}, "+template+"}"),
		object("apiVersion: apps/v1, kind: StatefulSet", `spec: {serviceName: "", podManagementPolicy: "", updateStrategy: {rollingUpdate: {}}, volumeClaimTemplates: [], `+
			"persistentVolumeClaimRetentionPolicy: {}, ordinals: {}, "+template+"}"),
		object("apiVersion: batch/v1, kind: Job", "spec: {backoffLimit: , podFailurePolicy: {rules: []}, "+job+"}"),
		object("apiVersion: batch/v1, kind: CronJob", `spec: {schedule: "@daily", concurrencyPolicy: "", timeZone: , jobTemplate: {metadata: {labels: {}}, spec: {`+job+"}}}"),
	} {
		cases = append(cases, expect(input, input))
	}
	checkProblems(t, fromFile, cases...)
}
